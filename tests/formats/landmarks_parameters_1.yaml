# Every parameter of landmark_locator, at its default. cars.yaml explains the shared ones.
/**:
  ros__parameters:
    # model: door_handles   # each launch file sets its own, unless this line is used
    threshold: -1.0
    device: auto
    threads: 0

    detector: cars        # finds the boxes while nobody publishes `detections`; "" waits for them
    cameras: [""]
    queue: 1
    reliability: auto
    rectification: auto
    target_frame: ""
    autostart: true
