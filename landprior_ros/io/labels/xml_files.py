"""XML whose elements know their lines."""

from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from landprior_ros.errors import InputError
from landprior_ros.files import MAX_TEXT_BYTES, read_bytes

PLACE = "{landprior}place"  # an attribute of every element: `file:line`


def read_xml(path: Path) -> Element:
    builder, parser = TreeBuilder(), expat.ParserCreate()

    def start(tag: str, attributes: dict[str, str]) -> None:
        builder.start(tag, attributes | {PLACE: f"{path}:{parser.CurrentLineNumber}"})

    def refuse(*_: object) -> None:
        raise InputError(f"{path}: declares entities, which no label file needs")

    parser.StartElementHandler, parser.EndElementHandler = start, builder.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse
    try:
        parser.Parse(read_bytes(path, MAX_TEXT_BYTES).lstrip(), True)
    except expat.ExpatError as error:
        raise InputError(f"{path}: not valid XML: {error}") from error
    return builder.close()
