# Every parameter of landmark_locator, at its default. cars.yaml explains the shared ones.
/**:
  ros__parameters:
    # model: door_handles   # each launch file sets its own, unless this line is used
    categories: ""
    threshold: -1.0
    max_pixels: 0
    device: auto
    threads: 0
    sync_timeout: 0.15

    detector: cars        # the model that finds the boxes; "" takes them from `detections`
    publish_tf: true      # a TF frame for each landmark in the map
    cameras: [""]
    queue: 1
    reliability: auto
    rectification: auto
    target_frame: ""
    fixed_frame: auto
    base_frame: auto
    autostart: true
