"""The pcc_ensemble node: its lifecycle and parameters, around one stream."""

from __future__ import annotations

from collections.abc import Callable

from lifecycle_msgs.msg import State
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.ros.diagnostics import Diagnostics
from pcc_ensemble_ros.ros.lifecycle import serve_transitions
from pcc_ensemble_ros.ros.messages import has_own_messages
from pcc_ensemble_ros.ros.parameters import declare_settings, follow_settings
from pcc_ensemble_ros.ros.services import Services
from pcc_ensemble_ros.ros.stream import Stream
from pcc_ensemble_ros.settings import NodeSettings


class EnsembleNode(LifecycleNode):
    def __init__(self) -> None:
        super().__init__("pcc_ensemble", automatically_declare_parameters_from_overrides=True)
        settings = declare_settings(self, NodeSettings, fixed={"autostart"})
        self._stream = stream = Stream(self, settings)
        follow_settings(self, settings, stream.change)
        self._parts = Services(self, stream), Diagnostics(self, stream)
        self._finalized = False
        serve_transitions(self, self._primary_state)
        if not has_own_messages():
            self.get_logger().warning(
                "~/trusses is off, as are ~/complete_*: only a colcon build makes their types"
            )
        for transition in (
            (self.trigger_configure, self.trigger_activate) if settings.autostart else ()
        ):
            if transition() != TransitionCallbackReturn.SUCCESS:
                raise InputError(stream.health.fault)

    def _primary_state(self) -> int:
        if self._finalized:
            return State.PRIMARY_STATE_FINALIZED
        if self._stream.inputs:
            return State.PRIMARY_STATE_ACTIVE
        if self._stream.processor:
            return State.PRIMARY_STATE_INACTIVE
        return State.PRIMARY_STATE_UNCONFIGURED

    def _attempt(self, step: Callable[[], None]) -> TransitionCallbackReturn:
        try:
            step()
        except Exception as error:  # rclpy would swallow it without a word
            self._stream.health.fault = str(error) if isinstance(error, InputError) else repr(error)
            self.get_logger().error(self._stream.health.fault)
            return TransitionCallbackReturn.FAILURE
        self._stream.health.fault = ""
        return TransitionCallbackReturn.SUCCESS

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._stream.configure)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        outcome, stream = self._attempt(self._stream.activate), self._stream
        if stream.inputs and stream.processor:
            pipeline = stream.processor.pipeline
            self.get_logger().info(
                f"ready on {stream.inputs.names}: {len(pipeline.ensemble.members)} members, "
                f"{pipeline.criterion}, {pipeline.device}"
            )
            for note in pipeline.notes:
                self.get_logger().warning(note)
        return outcome

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._stream.deactivate)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._stream.clean_up)

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._finalized = True
        return self._attempt(self._stream.clean_up)

    def destroy_node(self) -> None:
        self._stream.close()
        super().destroy_node()
