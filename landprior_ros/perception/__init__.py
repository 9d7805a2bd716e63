"""Models, results, camera geometry and drawing: NumPy in and out, no ROS, no torch."""
