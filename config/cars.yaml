# Every parameter of car_detector, at its default. Copy this file and give it as params_file:=…
/**:
  ros__parameters:
    # These can change while the node runs. A bad value is refused, and the old one goes on.
    model: cars           # a shipped model's name, or an .onnx file
    categories: ""        # a list such as [car, person], or all; empty takes the model's default
    threshold: -1.0       # the lowest score, 0 to 1; negative takes the model's own for each category
    # threshold.truck: 0.3  # one category's
    max_pixels: 0         # larger images are shrunk to this many; 0 takes the model's own
    device: auto          # auto, cpu or cuda; a GPU that cannot load is an error
    threads: 0            # CPU threads; 0 takes up to 4
    sync_timeout: 0.0     # seconds that a frame may wait for its scan or depth image

    track: true           # ids that last, velocities and smoothed headings
    box_source: auto      # model, topic (`boxes`), or auto: the topic while messages arrive on it
    cameras: [""]         # with [front, rear], the topics are front/image, front/detections, …
    queue: 1              # images that may wait; 1 keeps the newest, 1000 loses none of a fast bag
    reliability: auto     # of images, depth and scans: auto matches the publisher; or reliable, best_effort
    rectification: auto   # raw uses CameraInfo's K and D, rectified its P; see docs/nodes.md for auto
    target_frame: ""      # the TF frame of detections_3d and markers; empty keeps the camera's
    fixed_frame: auto     # still and with z up; auto takes the nearest odom, map or world above the camera
    base_frame: auto      # taken to be level where no frame is fixed; auto takes base_link or base_footprint
    autostart: true       # false leaves configure and activate to a lifecycle manager
