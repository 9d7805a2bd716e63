"""Results to ROS messages and ROS messages to arrays, for live nodes and bags alike."""
