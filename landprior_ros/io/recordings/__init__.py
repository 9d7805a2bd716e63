"""Images, video, KITTI drives and bags in; result files, bags and video out."""
