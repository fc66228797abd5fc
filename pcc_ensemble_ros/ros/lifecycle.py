"""The ~/change_state service. rclpy's own raises on an impossible transition, which would end the
process and leave the caller waiting.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lifecycle_msgs.msg import State, Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

# The transitions out of each primary state: their labels, by their ids.
_TRANSITIONS = {
    State.PRIMARY_STATE_UNCONFIGURED: {
        Transition.TRANSITION_CONFIGURE: "configure",
        Transition.TRANSITION_UNCONFIGURED_SHUTDOWN: "shutdown",
    },
    State.PRIMARY_STATE_INACTIVE: {
        Transition.TRANSITION_CLEANUP: "cleanup",
        Transition.TRANSITION_ACTIVATE: "activate",
        Transition.TRANSITION_INACTIVE_SHUTDOWN: "shutdown",
    },
    State.PRIMARY_STATE_ACTIVE: {
        Transition.TRANSITION_DEACTIVATE: "deactivate",
        Transition.TRANSITION_ACTIVE_SHUTDOWN: "shutdown",
    },
    State.PRIMARY_STATE_FINALIZED: {},
}


def serve_transitions(node: LifecycleNode, current_state: Callable[[], int]) -> None:
    """Take the place of rclpy's service with one that answers an impossible request with false."""
    triggers = {
        "configure": node.trigger_configure,
        "cleanup": node.trigger_cleanup,
        "activate": node.trigger_activate,
        "deactivate": node.trigger_deactivate,
        "shutdown": node.trigger_shutdown,
    }

    def change_state(request: Any, response: Any) -> Any:
        possible = _TRANSITIONS[current_state()]
        label = request.transition.label or possible.get(request.transition.id, "")
        if label in possible.values():
            response.success = triggers[label]() == TransitionCallbackReturn.SUCCESS
        return response

    (stock,) = (service for service in node.services if service.srv_type is ChangeState)
    node.destroy_service(stock)
    node.create_service(ChangeState, "~/change_state", change_state)
