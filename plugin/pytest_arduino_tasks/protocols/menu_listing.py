"""The cases of a Unity test menu: as a board lists them, as firmware holds them, and as `--cases` chooses them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from arduino_tasks.builds.image import Image
from arduino_tasks.errors import did_you_mean
from arduino_tasks.project.settings import TagRule

_CASE = re.compile(r'\((\d{1,6})\)\s"(.*)"\s?(\[.*\])?\s*')
_PART = re.compile(r'\s+\((\d{1,6})\)\s"(.*)"\s*')
_TAG = re.compile(r"\[([^\[\]=]*)(?:=([^\[\]]*))?\]")
_FILE_SIZE = 32
_DESCRIPTION = re.compile(rb"\x1fTestMenu1\x1f(\d{1,9})\x1f([^\x1f\0]*)\x1f([^\x1f\0]*)\x1f([^\x1f\0]*)\0")


class MenuError(AssertionError):
    """The board's menu cannot be trusted."""


@dataclass(frozen=True)
class MenuCase:
    number: int
    name: str
    tags: tuple[tuple[str, str | None], ...] = ()
    parts: tuple[str, ...] = ()  # Its stages or roles.
    file: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)

    def has(self, tag: str) -> bool:
        return any(name == tag for name, _ in self.tags)

    def values(self, tag: str) -> list[str]:
        return [value for name, value in self.tags if name == tag and value is not None]

    @property
    def needs(self) -> list[str]:
        return [tag for value in self.values("needs") for tag in split_needs(value)]

    @property
    def tag_texts(self) -> list[str]:
        return [f"[{name}]" if value is None else f"[{name}={value}]" for name, value in self.tags]

    def with_rules(self, rules: Mapping[str, TagRule]) -> MenuCase:
        """A tag that is absent takes its `default`, and one with no value its `omitted`."""
        tags = [(name, rules[name].omitted if value is None and name in rules else value) for name, value in self.tags]
        tags += [
            (name, rule.default) for name, rule in rules.items() if rule.default is not None and not self.has(name)
        ]
        return replace(self, tags=tuple(tags))

    def __str__(self) -> str:
        return f'({self.number}) "{self.name}" {"".join(self.tag_texts)}'


def split_needs(value: str) -> list[str]:
    return [tag.strip() for tag in value.split(",")]


def _tags(text: str) -> tuple[tuple[str, str | None], ...]:
    return tuple((it[1].strip(), it[2] if it[2] is None else it[2].strip()) for it in _TAG.finditer(text))


def parse(menu: str) -> list[MenuCase]:
    """Other output may lie between the lines. A gap in the numbers means that a line was lost."""
    cases: list[MenuCase] = []
    for line in menu.splitlines():
        if match := _CASE.fullmatch(line[:1000]):
            cases.append(MenuCase(len(cases) + 1, match[2], _tags(match[3] or "")))
            count = len(cases)
        elif cases and (match := _PART.fullmatch(line[:1000])):
            cases[-1] = replace(cases[-1], parts=(*cases[-1].parts, match[2]))
            count = len(cases[-1].parts)
        else:
            continue
        if int(match[1]) != count:
            raise MenuError(f"A line of the test menu was lost, before: {line.strip()}")
    for case in cases:
        if (case.has("multi_stage") or case.has("multi_device")) and not case.parts:
            raise MenuError(f"The test menu lists no stage or role for {case}.")
    return cases


def in_firmware(image: Image) -> list[MenuCase]:
    """The cases that our own library describes. Other firmware has none to find."""
    found = set()  # Once each, though several files may hold the image.
    for match in image.search(_DESCRIPTION):
        name, tags, parts = (it.decode(errors="replace") for it in match.groups()[1:])
        found.add((match.string[max(0, match.start() - _FILE_SIZE) : match.start()], int(match[1]), name, tags, parts))
    return [
        MenuCase(
            number,
            name,
            _tags(tags or "[untagged]"),
            tuple(filter(None, parts.replace(" ", "").split(","))),
            file.rstrip(b"\0").decode(errors="replace"),
            line,
        )
        for number, (file, line, name, tags, parts) in enumerate(sorted(found), 1)
    ]


def matching(selector: str, cases: Sequence[MenuCase]) -> list[MenuCase]:
    """The cases that a selector names. For `![tag]`, those are the ones that it leaves out."""
    if named := [case for case in cases if selector in (case.name, f'"{case.name}"')]:
        return named
    if selector == "*" or selector.isdecimal():
        return [case for case in cases if selector in ("*", str(case.number))]
    text = selector.removeprefix("!")
    wanted = _tags(text) if text.startswith("[") and not _TAG.sub("", text) else ()
    return [
        case
        for case in cases
        if wanted and all(it in case.tags or (it[1] is None and case.has(it[0])) for it in wanted)
    ]


def choose(selectors: Sequence[str], cases: Sequence[MenuCase]) -> dict[MenuCase, bool]:
    """The chosen cases, each with whether it is to run: one tagged `[ignore]` must be asked for as such."""
    excluding = [it for it in selectors if it.startswith("![")]
    chosen: dict[MenuCase, bool] = {}
    for selector in [it for it in selectors if it not in excluding] or ["*"]:
        by_itself = selector != "*" and (not selector.startswith("[") or "[ignore]" in selector)
        for case in matching(selector, cases):
            chosen[case] = chosen.get(case, False) or by_itself or not case.has("ignore")
    left_out = {case for selector in excluding for case in matching(selector, cases)}
    return {case: chosen[case] for case in cases if case in chosen and case not in left_out}


def vocabulary(cases: Iterable[MenuCase]) -> list[str]:
    return sorted({word for case in cases for word in (case.name, *case.tag_texts)})


def unknown_selector(selector: str, known: Iterable[str]) -> str:
    return f"No case matches `{selector}`.{did_you_mean(selector.removeprefix('!'), known)}"
