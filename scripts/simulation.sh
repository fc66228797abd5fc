# Source this after environment.sh. It starts the simulated camera and the node, and stops them
# when the script exits. Start a listener from $nodes in the background, then `wait -n` returns
# the status of whichever of the three ends first.

# A domain of its own on this machine, so that no robot hears the simulated camera.
export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST ROS_DOMAIN_ID=$((20 + $$ % 80))
[ "${ROS_DISTRO:-}" != humble ] || export ROS_LOCALHOST_ONLY=1
nodes=$PCC_BUILD/install/pcc_ensemble_ros/lib/pcc_ensemble_ros

trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
"$nodes/simulated_camera" --ros-args -p "rate:=${camera_rate:-5.0}" &
"$nodes/ensemble_node" &
node_pid=$!
