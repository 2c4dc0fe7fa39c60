"""Copies of all that a sidecar of ours would hide: stars, captions, dates, places. Nothing here touches a file.

A copy follows its original until the user changes or deletes the copy. The record's `copies`, a digest of each as we
left it, tells whether they have.
"""

import hashlib
from collections.abc import Mapping

from lookalike.keywords.xmp import Packet, Properties, Property

_DARKTABLE = "{http://darktable.sf.net/}"
_ABOUT_ITS_FILE = (
    "{http://ns.adobe.com/camera-raw-settings/1.0/}",
    "{http://ns.adobe.com/photoshop/1.0/}SidecarForExtension",
    "{http://purl.org/dc/elements/1.1/}format",
    *(f"{{http://ns.adobe.com/tiff/1.0/}}{name}" for name in ("Orientation", "ImageWidth", "ImageLength")),
    *(f"{{http://ns.adobe.com/exif/1.0/}}Pixel{axis}Dimension" for axis in "XY"),
)


def follow(packet: Packet, copies: Mapping[str, str], hidden: Properties) -> dict[str, str]:
    """Bring the packet's copies up to date, and return their digests.

    They stay where `hidden` is empty, as when an editor has stripped the photo's metadata.
    """
    held, copies, hidden = packet.properties(), dict(copies), _worth_copying(hidden)
    for tag in [*hidden, *(copies.keys() - hidden.keys())] if hidden else ():
        if _digest(held.get(tag)) == copies.get(tag, "") != (digest := _digest(hidden.get(tag))):
            packet.set_property(tag, hidden.get(tag))
            copies[tag] = digest
    return {tag: digest for tag, digest in copies.items() if digest}


def adds_nothing(packet: Packet, copies: Mapping[str, str], hidden: Properties) -> bool:
    """Whether managers would show the same without this packet, keywords aside."""
    held = packet.properties()
    deleted = (copies.keys() & hidden.keys()) - held.keys()
    return not deleted and all(_digest(value) == _digest(hidden.get(tag)) for tag, value in held.items())


def own(packet: Packet, copies: Mapping[str, str]) -> Properties:
    return {tag: value for tag, value in packet.properties().items() if _digest(value) != copies.get(tag)}


def for_twin(properties: Properties) -> Properties:
    """Another file of the same shot has its own size and orientation, and is already developed."""
    return {tag: value for tag, value in properties.items() if not tag.startswith(_ABOUT_ITS_FILE)}


def _worth_copying(properties: Properties) -> Properties:
    """darktable's exports carry the history that made them, which it would apply again if a sidecar had it."""
    return {
        tag: value
        for tag, value in properties.items()
        if (not tag.startswith(_DARKTABLE) or tag.endswith("}colorlabels")) and not tag.endswith("}HasExtendedXMP")
    }


def _digest(value: Property | None) -> str:
    """Of the values alone, since each program that saves a sidecar lays it out in its own way."""
    if value is None:
        return ""
    texts = [*value.itertext(), *(text for node in value.iter("*") for text in _values_in_attributes(node))]
    values = sorted(filter(None, (str(text).strip() for text in texts)))
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:12] if values else ""


def _values_in_attributes(node: Property) -> list[str]:
    return [str(text) for name, text in node.attrib.items() if not str(name).endswith(("}parseType", "}lang"))]
