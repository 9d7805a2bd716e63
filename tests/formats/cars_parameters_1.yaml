# Every parameter of car_detector, at its default. Copy this file and give it as params_file:=…
/**:
  ros__parameters:
    # These four can change while the node runs. A bad value is refused, and the old one goes on.
    model: cars           # a shipped model's name, or an .onnx file
    threshold: -1.0       # the lowest score, 0 to 1; negative takes the model's own for each category
    device: auto          # auto, cpu, cuda or tensorrt; a GPU that cannot load is an error
    threads: 0            # CPU threads; 0 takes up to 4

    track: true           # ids that last, and smoothed headings
    cameras: [""]         # with [front, rear], the topics are front/image, front/detections, …
    queue: 1              # images that may wait; 1 keeps the newest, 1000 loses none of a fast bag
    reliability: auto     # of the images: auto matches the publisher; or reliable, best_effort
    rectification: auto   # raw uses CameraInfo's K and D, rectified its P; see docs/nodes.md for auto
    target_frame: ""      # the TF frame of the 3D results; empty keeps the camera's
    autostart: true       # false leaves configure and activate to a lifecycle manager
