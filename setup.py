from glob import glob

from setuptools import find_packages, setup

NAME = "landprior_ros"
# What no node uses: scoring, plots, reports and meshes.
TOOLS = ["jinja2", "matplotlib>=3.7", "shapely>=2", "trimesh>=4.5"]

setup(
    name=NAME,
    version="0.5.1",
    description="Cars with their viewpoint, door handles and light switches, on a CPU.",
    license="Apache-2.0",
    maintainer="landprior maintainers",
    maintainer_email="maintainers@landprior.invalid",
    python_requires=">=3.10",  # Humble's
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "models/*.onnx", "evaluation/report.html"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob("config/*")),
        (f"share/{NAME}/recipes", glob("training/recipes/*.yaml")),
        (f"share/{NAME}/recipes/labels", glob("training/recipes/labels/*.csv")),
    ],
    install_requires=[
        "filelock",
        "mcap>=1.1",
        "numpy>=1.21",
        "pillow",
        "onnx>=1.16",
        "opencv-python-headless>=4.6,<5",  # cv_bridge breaks on 5
        "pydantic>=2.6",
        "PyYAML",
        "rosbags>=0.11.7",
        "rosbags-image>=0.10.4",
        "scipy>=1.8",
        "threadpoolctl>=3.5",
        "tqdm",
        "typer>=0.12",
        "zstandard",
    ],
    extras_require={
        "cpu": ["onnxruntime>=1.18"],
        "gpu": ["onnxruntime-gpu[cuda,cudnn]>=1.21"],
        "tools": TOOLS,
        "train": ["torch>=2.9", "timm>=1.0.9", "onnxscript", "safetensors", *TOOLS],
        "video": ["av>=14.1"],  # its wheels hold x264, which is under the GPL
        "ray": ["ray[client]>=2.30"],
        "test": [
            "pytest>=8",
            "psutil",
            "setuptools",
            "hypothesis",
            "markdown-it-py",
            "ruff==0.17.8",
            "mypy==2.5.0",
            "import-linter>=2.18",
        ],
    },
    entry_points={
        "console_scripts": [
            f"landprior = {NAME}.cli.main:main",
            f"car_detector = {NAME}.nodes.car_detector:main",
            f"landmark_locator = {NAME}.nodes.landmark_locator:main",
            f"landprior_replay = {NAME}.nodes.replay:main",
        ]
    },
    zip_safe=False,
)
