"""Made-up YAML and JSON files of settings, with all that people write in them."""

import json
import random
from typing import Any

import yaml

KEYS = ["a", "b", "c", "lr", "é", "0", "1", "on", "'q r'", '"x.y"']
ANYWHERE = [
    *["1", "0.10", "1e-3", "1.0e-3", "100_000", "0x1F", "010", "1:30", ".inf", "-.5", "~", "null"],
    *["off", "No", "true", "'off'", '"1"', "2024-01-02", "text", "two words", "日本", "'it''s'"],
    *['"a\\n\\u00e9 # b"', "!!str 1", "!!float 1", "!own x.yaml", "!own ''", "http://x/y#z"],
]
IN_BLOCKS = ["a, b", "${x.y}", "why?", "x[0]", ":sign", "", "!own"]
VALUES = [0, -3, 0.5, 1e-7, 1e22, True, None, "off", "1e-3", "", "a: b #c\n'\"", "é😀", [], {}]
VALUES += [[1, {"k": "no"}], {"k": [None]}]


class Loader(yaml.SafeLoader):
    """It keeps a script's own tags, and gives each alias a value of its own."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        self.constructed_objects.pop(node, None)
        if node.tag != "!own":
            return super().construct_object(node, deep=True)
        if isinstance(node, yaml.ScalarNode):
            return ("own", node.value)
        return ("own", self.construct_sequence(node, deep=True))


def in_order(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: in_order(value[key]) for key in sorted(value, key=repr)}
    return type(value)(map(in_order, value)) if isinstance(value, list | tuple) else value


def as_read(text: str) -> Any:
    return in_order(yaml.load(text, Loader))


class Writer:
    def __init__(self, rng: random.Random):
        self.rng = rng
        self.anchors: list[str] = []
        self.maps: list[str] = []

    def maybe(self, chance: float, text: str) -> str:
        return text if self.rng.random() < chance else ""

    def anchored(self, text: str, is_map: bool = False) -> str:
        if self.rng.random() < 0.6:
            return text
        self.anchors.append(f"n{len(self.anchors)}")
        self.maps += self.anchors[-1:] if is_map else []
        return f"&{self.anchors[-1]} {text}"

    def merge(self) -> str:
        aliases = [f"*{name} " for name in self.rng.choices(self.maps, k=self.rng.randint(1, 2))]
        return "<<: " + (aliases[0] if len(aliases) == 1 else f"[{', '.join(aliases)}]")

    def flow(self, depth: int, indent: str) -> str:
        draw = self.rng.random()
        gap = self.rng.choice([", ", ",", f", # c\n{indent}  "])
        if draw < 0.2 and self.anchors:
            return f"*{self.rng.choice(self.anchors)} "
        if draw < 0.6 or depth == 0:
            return self.anchored(self.rng.choice(ANYWHERE))
        if draw < 0.75:
            items = [
                self.maybe(0.15, "a: ") + self.flow(depth - 1, indent)
                for _ in range(self.rng.randint(0, 3))
            ]
            return self.anchored(self.maybe(0.1, "!own ") + f"[{gap.join(items)}]")
        entries = [self.merge()] if self.maps and self.rng.random() < 0.3 else []
        for key in self.rng.choices(KEYS, k=self.rng.randint(0, 3)):
            is_empty = self.rng.random() < 0.15
            value = self.rng.choice(["", ": "]) if is_empty else ": " + self.flow(depth - 1, indent)
            entries.append(key + value)
        end = self.maybe(0.2, ",") if entries else ""
        return self.anchored(f"{{{gap.join(entries)}{end}}}", is_map=True)

    def block(self, depth: int, indent: str) -> str:
        """What follows a key's colon or an item's dash, up to the end of its last line."""
        draw, inner = self.rng.random(), indent + " " * self.rng.randint(1, 3)
        comment = self.maybe(0.2, "  # a: [1")
        if draw < 0.1:
            header = self.rng.choice(["|", ">", "|-", "|+", ">+"])
            lines = f"{inner}one: # 1\n\n{inner}  two\n" + self.maybe(0.5, "\n")
            return " " + self.anchored(f"{header}{comment}\n{lines}")
        if draw < 0.2:
            text = self.rng.choice([*IN_BLOCKS, f"one\n{inner}two", f"'one\n\n{inner}two'"])
            return f" {self.anchored(text)}{comment}\n"
        if draw < 0.6 or depth == 0:
            return self.rng.choice([" ", f"\n{inner}"]) + f"{self.flow(depth, inner)}{comment}\n"
        if draw < 0.9:
            return " " + self.anchored(f"{comment}\n{self.mapping(depth - 1, inner)}", is_map=True)
        items = []
        for _ in range(self.rng.randint(1, 3)):
            is_compact = self.rng.random() < 0.4
            below = indent + "  "
            item = self.mapping(depth - 1, below)[len(below) - 1 :] if is_compact else ""
            items.append(f"{indent}-{item or self.block(0, below)}")
        return " " + self.anchored(f"{comment}\n{''.join(items)}")

    def mapping(self, depth: int, indent: str) -> str:
        lines = []
        for key in self.rng.choices(KEYS, k=self.rng.randint(1, 5)):
            if self.maps and self.rng.random() < 0.2:
                lines.append(f"{indent}{self.merge()}\n")
            draw = self.rng.random()
            head = f"? {key}\n{indent}:" if draw < 0.1 else key + self.maybe(0.1, " ") + ":"
            lines.append(
                indent + (f"? {key}\n" if draw < 0.03 else head + self.block(depth, indent))
            )
            lines.append(self.maybe(0.1, "# lr: 1\n"))
        return "".join(lines)


def generated_yaml(rng: random.Random) -> str:
    writer = Writer(rng)
    text = writer.maybe(0.2, "%YAML 1.1\n---\n") + writer.mapping(3, "")
    text = rng.choice([text, text, text + "...\n", text.rstrip("\n")])
    return writer.maybe(0.1, "\ufeff") + text.replace("\n", rng.choice(["\n", "\n", "\r\n"]))


def generated_json(rng: random.Random) -> str:
    def value(depth: int) -> str:
        gap, draw = rng.choice(["", " ", "\n\t", "\r\n  "]), rng.random()
        if depth == 0 or (depth < 3 and draw < 0.4):
            odd = ["NaN", "-Infinity", "1E5", '"\\ud83d\\/"', '"\x7f"', "1" * 30]
            return rng.choice([*odd, *map(json.dumps, VALUES)])
        if depth < 3 and draw < 0.6:
            return f"[{','.join(gap + value(depth - 1) for _ in range(rng.randint(0, 3)))}]"
        keys = rng.choices(["a", "b", "lr", "\\u00e9", "0", "<<", "x.y"], k=rng.randint(0, 5))
        return "{" + ",".join(f'{gap}"{key}"{gap}:{gap}{value(depth - 1)}' for key in keys) + "}"

    return value(3)


def name_of(key: Any) -> str:
    return "on" if key is True else str(key)


def children_of(value: Any) -> dict[str, Any]:
    """Their keys or indexes, by the names that `set` has for them."""
    if isinstance(value, list):
        return {str(index): index for index in range(len(value))}
    return {name_of(key): key for key in value} if isinstance(value, dict) else {}


def some_settings(rng: random.Random, document: Any) -> dict[str, Any]:
    """None of them lies inside another."""
    settings: dict[str, Any] = {}
    for _ in range(3):
        path: list[str] = []
        value = document
        while not path or rng.random() < 0.8:
            # To Python, the keys `on` and `1` are one.
            names = [name for name, key in children_of(value).items() if key is not True]
            names = [name for name in names if name != "1" or isinstance(value, list)]
            if (isinstance(value, dict) or value is None) and (not names or rng.random() < 0.15):
                path += rng.choice([["new"], ["new", "z"], ["no"]])
                break
            if not names:
                break
            path.append(rng.choice(names))
            value = value[children_of(value)[path[-1]]]
        key = ".".join(path) + "."
        if not any(key.startswith(f"{it}.") or f"{it}.".startswith(key) for it in settings):
            settings[key[:-1]] = rng.choice(VALUES)
    return settings


def with_set(document: Any, settings: dict[str, Any]) -> Any:
    def put(value: Any, path: str, new: Any) -> Any:
        if not path:
            return new
        value = {} if value is None else value
        name = "x.y" if path.startswith("x.y") else path.split(".")[0]
        key = children_of(value).get(name, name)
        old = value[key] if name in children_of(value) else None
        value[key] = put(old, path[len(name) + 1 :], new)
        return value

    for path, new in settings.items():
        document = put(document, path, new)
    return in_order(document)
