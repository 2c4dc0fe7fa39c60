"""An XMP packet, edited in place so that everything foreign survives."""

from collections.abc import Sequence

from lxml import etree

from lookalike.errors import PhotoError
from lookalike.keywords.fields import FIELDS, Field
from lookalike.keywords.merging import Contents
from lookalike.keywords.record import Record

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_NAMESPACE = "urn:lookalike:xmp/"  # also in exiftool.config
_RECORD = f"{{{_NAMESPACE}}}Record"
BLANK = b"""<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about="">
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"""


class Packet:
    def __init__(self, data: bytes) -> None:
        parser = etree.XMLParser(resolve_entities=False, load_dtd=False, no_network=True)
        try:
            self._tree = etree.fromstring(data.rstrip(b"\0") if b"<rdf:" in data else data, parser).getroottree()
        except etree.XMLSyntaxError as error:
            raise PhotoError(f"it is not well-formed XML ({' '.join(error.msg.split())})") from None
        if self._tree.docinfo.doctype:  # type: ignore[union-attr]
            raise PhotoError("it has a DOCTYPE, which XMP does not allow")
        rdf = next(self._tree.iter(f"{_RDF}RDF"), None)
        if rdf is None:
            raise PhotoError("it is not XMP")
        self._rdf = rdf
        self._declared = b"<?xml " in data[:10]

    def contents(self) -> Contents:
        lists = {field: tuple(text for text in self._values(_tag(field)) if text.strip()) for field in FIELDS}
        records = self._values(_RECORD)
        return Contents(lists, Record.from_text(records[0]) if records else None)

    def update(self, contents: Contents) -> None:
        before = self.contents()
        for field in FIELDS:
            if before.lists[field] != contents.lists[field]:
                self._set_list(field, contents.lists[field])
        self._drop(_RECORD)
        if contents.record:
            _append(self._description(), _RECORD, {"lookalike": _NAMESPACE}).text = contents.record.to_text()

    def is_blank(self) -> bool:
        return not any(len(node) or set(node.attrib) - {f"{_RDF}about"} for node in self._nodes())

    def to_bytes(self) -> bytes:
        return etree.tostring(self._tree, encoding="UTF-8", xml_declaration=self._declared) + b"\n"

    def _nodes(self) -> list[etree._Element]:
        """Only these speak of the photo itself. Deeper ones describe such things as faces and earlier versions."""
        return list(self._rdf.iterchildren("*"))

    def _description(self) -> etree._Element:
        if not self._nodes():
            _append(self._rdf, f"{_RDF}Description").set(f"{_RDF}about", "")
        return self._nodes()[0]

    def _properties(self, tag: str) -> list[etree._Element]:
        return [element for node in self._nodes() for element in node.iterchildren(tag)]

    def _values(self, tag: str) -> list[str]:
        """A property may be written as an attribute, as text or as a list, and more than once."""
        values = [node.get(tag, "") for node in self._nodes() if tag in node.attrib]
        for element in self._properties(tag):
            values += map(_text, list(element.iter(f"{_RDF}li")) or [element])
        return values

    def _set_list(self, field: Field, items: Sequence[str]) -> None:
        tag = _tag(field)
        properties = self._properties(tag)
        is_plain_list = len(properties) == 1 and not any(tag in node.attrib for node in self._nodes())
        container = next(properties[0].iterchildren(f"{_RDF}Bag", f"{_RDF}Seq"), None) if is_plain_list else None
        if container is None or not items:
            self._drop(tag)
            if not items:
                return
            element = _append(self._description(), tag, {field.prefix: field.namespace})
            container = _append(element, _RDF + field.container)
        for entry in list(container.iterchildren(f"{_RDF}li")):
            if _text(entry).strip() and _text(entry) not in items:
                _remove(entry)
        present = set(map(_text, container))
        for item in items:
            if item not in present:
                _append(container, f"{_RDF}li").text = item

    def _drop(self, tag: str) -> None:
        for node in self._nodes():
            node.attrib.pop(tag, "")
        for element in self._properties(tag):
            _remove(element)


def _tag(field: Field) -> str:
    return f"{{{field.namespace}}}{field.name}"


def _text(element: etree._Element) -> str:
    return str(element.xpath("string()")) if isinstance(element.tag, str) else ""


def _append(parent: etree._Element, tag: str, namespaces: dict[str, str] | None = None) -> etree._Element:
    """Add a last child on a line of its own."""
    indent = "\n" + " " * len(list(parent.iterancestors()))
    if len(parent):
        closing, parent[-1].tail = parent[-1].tail, parent.text
    else:
        closing, parent.text = parent.text or indent, indent + " "
    element = etree.SubElement(parent, tag, nsmap=namespaces)
    element.tail = closing
    return element


def _remove(element: etree._Element) -> None:
    """The reverse of `_append`, down to the white space."""
    parent, previous = element.getparent(), element.getprevious()
    assert parent is not None
    if previous is None:
        parent.text = element.tail
    else:
        previous.tail = element.tail
    parent.remove(element)
