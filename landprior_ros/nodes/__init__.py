"""Thin rclpy wrappers."""
