"""Hand the metadata in settings.ini to setuptools."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
parser = ConfigParser(interpolation=None)
parser.read(HERE / "settings.ini", encoding="utf-8")
settings = parser["DEFAULT"]


def lines(key: str) -> list[str]:
    return settings[key].strip().splitlines()


neural, notebooks = lines("neural_requirements"), lines("notebooks_requirements")
setup(
    version=settings["version"],
    description=settings["description"],
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    author=settings["author"],
    license_expression=settings["license"],
    keywords=settings["keywords"].split(),
    python_requires=f">={settings['min_python']}",
    install_requires=lines("requirements"),
    extras_require={"neural": neural, "notebooks": notebooks, "dev": neural + notebooks + lines("dev_requirements")},
    entry_points={"console_scripts": lines("console_scripts")},
    packages=find_packages(include=[f"{settings['name']}*"]),
    package_data={settings["name"]: ["py.typed", "data/**/*"]},
)
