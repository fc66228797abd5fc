"""The node's output topics, which a replay writes as well."""

from __future__ import annotations

from pcc_ensemble_ros.messages.clouds import completed_message, crops_message
from pcc_ensemble_ros.messages.markers import markers_message
from pcc_ensemble_ros.messages.plants import cuts_message, structure_message
from pcc_ensemble_ros.messages.trusses import trusses_message

TRUSS_ARRAY = "pcc_ensemble_ros/msg/TrussArray"
OUTPUTS = {
    "trusses": (TRUSS_ARRAY, trusses_message),
    "cuts": ("pcc_ensemble_ros/msg/CutArray", cuts_message),
    "structure": ("pcc_ensemble_ros/msg/Structure", structure_message),
    "completed": ("sensor_msgs/msg/PointCloud2", completed_message),
    "crops": ("sensor_msgs/msg/PointCloud2", crops_message),
    "markers": ("visualization_msgs/msg/MarkerArray", markers_message),
}
