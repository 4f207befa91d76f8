"""GraphML and GEXF.

They are read with ElementTree, because networkx reorders the edges, merges those that share an id,
and refuses mixed graphs and the GEXF that Gephi writes today.
"""

from __future__ import annotations

import collections
import dataclasses
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from .request import InputError, Request, quoted
from .table import Table

MOST_XML_BYTES = 100_000_000
XML = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|graphml|gexf)")
Attributes = dict[str, str]


class Schema(NamedTuple):
    """The attributes that a file declares for its nodes or for its edges."""

    titles: dict[str | None, str]
    defaults: Attributes

    @classmethod
    def of(cls, declarations: Iterable[Element], title_key: str) -> Schema:
        schema = cls({}, {})
        for each in declarations:
            title = schema.titles[each.get("id")] = each.get(title_key) or each.get("id", "")
            if (default := each.findtext("default")) is not None:
                schema.defaults[title] = default.strip()
        return schema

    def attributes(self, element: Element) -> Attributes:
        found = self.defaults | {k: v for k, v in element.items() if k in ("weight", "label")}
        given: Attributes = {}
        for key, value in _values(element):
            title = self.titles.get(key, key or "")
            title = "weight" if title.casefold() == "weight" else title
            given[title] = "a series in time" if title in given else value.strip()
        return found | given


def _values(element: Element) -> Iterator[tuple[str | None, str]]:
    for child in element:
        if child.tag == "data":
            yield child.get("key"), child.text or ""
        elif child.tag == "attvalues":
            yield from ((each.get("for", each.get("id")), each.get("value", "")) for each in child)


def read_markup(data: bytes, request: Request) -> Table:
    root = _parse(data)
    graph, edges = _only_graph(root), list(root.iter("edge"))
    schema = _schema(root, "edge")
    attributes = [schema.attributes(edge) for edge in edges]
    if root.tag == "gexf" and any("weight" in each for each in attributes):
        attributes = [{"weight": "1"} | each for each in attributes]  # Gephi leaves out a 1.
    ends = [[edge.get(end, "") for edge in edges] for end in ("source", "target")]
    return dataclasses.replace(
        Table.of_attributes(ends, attributes, range(1, len(edges) + 1)),
        nodes=_names(root, request.names),
        undirected=np.array([not _is_directed(edge, graph) for edge in edges], np.bool_),
        unit="edge",
    )


def _parse(data: bytes) -> Element:
    if len(data) > MOST_XML_BYTES:
        raise InputError(f"it holds more than {MOST_XML_BYTES / 1e6:g} MB, the limit for XML.")
    try:
        root = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"it is not valid XML ({error}).") from None
    # Each version of a format has its own namespace. Those of extensions stay apart.
    namespace = root.tag[: root.tag.find("}") + 1]
    for element in root.iter():
        element.tag = element.tag.removeprefix(namespace)
    return root


def _only_graph(root: Element) -> Element:
    graphs = root.findall("graph") if root.tag in ("graphml", "gexf") else []
    if len(graphs) != 1:
        raise InputError(f"it holds {len(graphs)} graphs in GraphML or GEXF, but must hold one.")
    if root.find(".//hyperedge") is not None:
        raise InputError("it has hyperedges, which no tree can have.")
    return graphs[0]


def _schema(root: Element, owner: str) -> Schema:
    if root.tag == "gexf":
        return Schema.of(root.iterfind(f"graph/attributes[@class='{owner}']/attribute"), "title")
    keys = (key for key in root.iterfind("key") if key.get("for", "all") in (owner, "all"))
    return Schema.of(keys, "attr.name")


def _is_directed(edge: Element, graph: Element) -> bool:
    default = graph.get("edgedefault", graph.get("defaultedgetype"))
    return edge.get("directed", edge.get("type", default)) in ("true", "1", "directed")


def _names(root: Element, attribute: str | None) -> dict[str, str]:
    """Each node's name by its id."""
    schema, names = _schema(root, "node"), {}
    for node in root.iter("node"):
        name = identifier = node.get("id", "")
        if attribute:
            folded = {title.casefold(): value for title, value in schema.attributes(node).items()}
            if not (name := folded.get(attribute.casefold(), "")):
                raise InputError(f"the node {quoted(identifier)} has no {attribute!r}.")
        names[identifier] = unicodedata.normalize("NFC", name)
    for name, count in collections.Counter(names.values()).most_common(1):
        if count > 1:
            raise InputError(f"{count} nodes have the name {quoted(name)}.")
    return names
