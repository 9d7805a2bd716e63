# The shipped `room_door_handles` model: the centres of boxes named `handle`, anywhere in an image.
# docs/landmarks.md has the command, and docs/tutorial-handles.md trains it on your own doors.
kind: landmarks
categories: [handle]
unit: longer_side
tolerance: 0.5
on_wall: true
pyramid: true
recheck: true
keep: 0.5
neck_channels: 64
max_pixels: 409600

canvas: [224, 224]
other_canvases: [[224, 224], [192, 160], [224, 224], [384, 384]]
steps: 5000
batch: 12
optimiser: muon
learning_rate: 0.001
trunk_rate: 0.3
drop_path: 0.1
quantise: true
holdout: 0.2
precision: 0.75

sets:
  - path: room_door_handles
    share: 30
    credit: &door_detect DoorDetect (Arduengo, Torras, Sentis)
    licence: &unstated Some of the data states no licence.
  - path: door_detect # mostly cabinets and refrigerators
    share: 50
    calibrates: false
    credit: *door_detect
    licence: *unstated
  - path: lab_door
    share: 6
    calibrates: false
    credit: photos of one door with a lever
    licence: *unstated
  - path: voc # things to reject
    share: 14
    calibrates: false
    credit: Pascal VOC 2007 (Everingham et al.)
    licence: *unstated
