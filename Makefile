VIDEO ?= demo.mp4
INPUT ?= rendered
# Taken unexpanded, and read from the environment in recipes, so that any character in a path is safe.
override INPUT := $(value INPUT)
override VIDEO := $(value VIDEO)
override LANDPRIOR_DATA := $(value LANDPRIOR_DATA)
export INPUT VIDEO LANDPRIOR_DATA
ROS := scripts/isolated scripts/ros-env
LATEST := .venv/latest

.PHONY: demo test test-without-ros lint setup benchmark

demo:
	@scripts/setup cpu,video
	@$(ROS) ros2 launch landprior_ros kitti_replay.launch.py "input:=$$INPUT" "video:=$$VIDEO" landmarks:=door_handles
	@echo "The annotated video is $$(realpath -- "$$VIDEO")"

setup:
	@scripts/setup cpu,video,train,ray,test

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

test: lint
	$(ROS) python -m pytest

# On the Python of .python-version, which is newer than the bundled ROS 2's.
test-without-ros:
	python$$(cat .python-version) -m venv $(LATEST)
	$(LATEST)/bin/pip install -q --upgrade -e ".[cpu,video,tools,ray,test]"
	. $(LATEST)/bin/activate && scripts/isolated pytest --ignore tests/nodes --ignore tests/training

benchmark: setup
	benchmarks/setup-peers
	$(ROS) python benchmarks/peers.py
	$(ROS) python benchmarks/scaling.py docs/results/speed.png
	$(ROS) python benchmarks/load.py
	$(ROS) python benchmarks/hog.py
	$(ROS) python benchmarks/solver.py
