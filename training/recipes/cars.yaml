# The shipped `cars` model. docs/training.md has the command, and says what each set is.
categories: [car, van, truck, bus, person, cyclist]
groups: {vehicle: [car, van, truck, bus]}
on_request: [person, cyclist]
sizes: {bus: [11.5, 2.55, 3.2]}
any_object: true
# Tram is kept for teaching, so it is neither learned nor learned as background.
ignore: [tram, misc, person_sitting]

max_pixels: 467000 # a KITTI frame, or 911×512
neck_channels: 64
canvas: [640, 384]
other_canvases: [[960, 256], [640, 384], [448, 576], [768, 320], [640, 384], [928, 512]]
patches: 7
occluders: 4
weather_share: 0.2
rendered_share: 0.02

steps: 37000
batch: 4
crop_steps: 0.63
optimiser: muon
learning_rate: 0.0015
trunk_rate: 0.25
template_decay: 0.0001
keep: 0.5
quantise: true
int8_share: 0.04
holdout: 0.08
precision: 0.92

sets:
  - path: kitti/object
    share: 31
    crop_share: 43
    unlabelled: [any object]
    credit: KITTI (Geiger, Lenz, Urtasun 2012)
    licence: &kitti KITTI is CC BY-NC-SA 3.0.
  - path: kitti/tracking/training/label_02/0000.txt
    share: 1
    crop_share: 1.5
    names: {person: ignore} # sitting
    unlabelled: [any object]
    calibrates: false
    credit: KITTI (Geiger, Lenz, Urtasun 2012)
    licence: *kitti
  - path: bdd
    share: 15
    crop_share: 9
    names: {car: [car, van], rider: ignore}
    ridden: [bike]
    unlabelled: [any object]
    dark_weight: 1.5
    holdout: 0.1
    credit: BDD100K (Yu et al. 2020)
    licence: &unstated Some of the data states no licence.
  - path: dhaka
    share: 17
    crop_share: 14
    names:
      suv: car
      taxi: car
      policecar: [car, van, truck]
      minivan: [van, car]
      ambulance: [van, truck]
      pickup: truck
      garbagevan: truck
      army vehicle: [truck, car]
      minibus: [bus, van]
      human hauler: ignore
      three wheelers -CNG-: ignore
      auto rickshaw: ignore
    unlabelled: [person, cyclist, any object]
    dark_weight: 3
    calibrates: false
    credit: Dhaka street photos
    licence: The Dhaka photos are DbCL 1.0.
  - path: dawn
    share: 3
    crop_share: 2
    names: {car: [car, van]}
    ridden: [bicycle]
    unlabelled: [any object]
    calibrates: false
    credit: DAWN (Kenk, Hassaballah)
    licence: *unstated
  - path: voc
    share: 14
    crop_share: 8
    names: {car: [car, van], bus: [bus, van]}
    ridden: [bicycle]
    heading_error: 20
    holdout: 0.02
    calibrates: false
    credit: Pascal VOC 2007 (Everingham et al.)
    licence: *unstated
  - path: coco
    share: 15
    crop_share: 7
    names: {car: [car, van], truck: [truck, car]}
    ridden: [bicycle]
    holdout: 0.02
    credit: COCO 2017 (Lin et al.)
    licence: *unstated
  - path: open_images
    share: 2.5
    names: {car: [car, van], ambulance: [van, truck]}
    unlabelled: [vehicle, person, cyclist, any object]
    calibrates: false
    credit: Open Images
    licence: *unstated
  - path: car_handles
    names: {car: [car, van, truck]}
    share: 2
    crop_share: 1
    unlabelled: [person, any object]
    calibrates: false
    credit: car photos (Krause et al. 2013)
    licence: *unstated
  - path: light_switches
    share: 1.5
    crop_share: 1
    names: {light_switch: background}
    unlabelled: [person, any object]
    calibrates: false
    credit: NYU Depth v2 rooms (Silberman et al. 2012)
    licence: *unstated
  - path: door_detect
    share: 1.5
    crop_share: 0.5
    names:
      {door: background, handle: background, cabinet door: background, refrigerator door: background}
    unlabelled: [person, any object]
    calibrates: false
    credit: DoorDetect rooms (Arduengo, Torras, Sentis)
    licence: *unstated
  - path: car_cutouts
    share: 0
    crop_share: 11
    names: {object: [car, van]}
    boxes: cut_out
    heading_error: 20
    calibrates: false
    credit: cars cut out on black
    licence: *unstated
  - path: car_views
    share: 0
    crop_share: 9
    names: {object: [car, van, truck, bus]}
    unlabelled: [vehicle, person, cyclist, any object]
    boxes: detected
    heading_error: 25
    calibrates: false
    credit: photos of vehicles from four sides, with model-labelled boxes
    licence: *unstated
