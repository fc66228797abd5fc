"""The node's services. None holds up the executor while the worker completes a cloud."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import SetBool

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.snapshots import Snapshot
from pcc_ensemble_ros.messages.clouds import completed_message
from pcc_ensemble_ros.messages.trusses import trusses_message
from pcc_ensemble_ros.ros.messages import has_own_messages, make
from pcc_ensemble_ros.ros.outputs import header_of
from pcc_ensemble_ros.ros.processor import Answer
from pcc_ensemble_ros.ros.stream import Stream
from pcc_ensemble_ros.ros.timers import steady_timer

_USUAL_TIMEOUT, _LONGEST_TIMEOUT = 5.0, 86400.0


class Services:
    def __init__(self, node: Node, stream: Stream) -> None:
        self._node, self._stream = node, stream
        node.create_service(SetBool, "~/pause", self._pause)
        if has_own_messages():
            from pcc_ensemble_ros.srv import CompleteCloud, CompleteNext  # noqa: PLC0415

            group = ReentrantCallbackGroup()
            node.create_service(
                CompleteCloud, "~/complete_cloud", self._cloud, callback_group=group
            )
            node.create_service(CompleteNext, "~/complete_next", self._next, callback_group=group)

    def _pause(self, request: Any, response: Any) -> Any:
        self._stream.paused = request.data
        if request.data:
            self._stream.withdraw()
        response.success, response.message = True, "paused" if request.data else "running"
        return response

    async def _cloud(self, request: Any, response: Any) -> Any:
        return await self._respond(
            lambda: self._stream.one_cloud(Snapshot({"cloud": request.cloud})), response
        )

    async def _next(self, request: Any, response: Any) -> Any:
        timeout = min(request.timeout, _LONGEST_TIMEOUT) if request.timeout > 0 else _USUAL_TIMEOUT
        answers: list[Answer] = []

        def ask() -> Answer:
            answers.append(self._stream.next_frame())
            return answers[0]

        def give_up() -> None:
            stream = self._stream
            cause = stream.why_unanswered(answers[0])
            stream.give_up(f"no frame was completed in {timeout:g} s. {cause}".strip(), answers)

        timer = steady_timer(self._node, timeout, give_up)
        try:
            return await self._respond(ask, response)
        finally:
            self._node.destroy_timer(timer)

    async def _respond(self, ask: Callable[[], Answer], response: Any) -> Any:
        executor = self._node.executor
        done = Future(executor=executor)

        def wake(_: Answer) -> None:
            done.set_result(True)
            executor.wake()

        try:
            answer = ask()
            answer.add_done_callback(wake)
            await done
            job, result = answer.result()
        except InputError as error:
            response.message = str(error)
            return response
        response.success, response.message = True, result.warning
        response.trusses = trusses_message(make, header_of(job), result)
        response.completed = completed_message(make, header_of(job), result)
        return response
