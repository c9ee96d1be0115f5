"""Changes to single steps, named STEP.flag, from a preset or from --set and --sweep."""

from collections.abc import Mapping, Sequence

from fairseq_cls.errors import UserError

ON, OFF = "true", "false"
"""The values that add a switch, and that remove a flag."""


class Overrides:
    def __init__(self, preset: Mapping[str, str], user: Mapping[str, str]) -> None:
        self._preset, self._user = preset, user
        self._asked: dict[str, None] = {}

    def for_step(self, *names: str) -> dict[str, str]:
        """By flag. `names` go from the widest group to the step's own; the user's come last."""
        self._asked |= dict.fromkeys(names)
        return {
            key.removeprefix(f"{name}."): value
            for layer in (self._preset, self._user)
            for name in names
            for key, value in layer.items()
            if key.startswith(f"{name}.")
        }

    def check_all_used(self) -> None:
        for key in self._user:
            if (step := key.partition(".")[0]) not in self._asked:
                raise UserError(
                    f"{key} is for {step}, which is no step of this run. "
                    f"Choose from {', '.join(self._asked)}."
                )


def by_flag(arguments: Sequence[object]) -> dict[str, list[str]]:
    """Each flag's words, itself first."""
    words: dict[str, list[str]] = {(flag := ""): []}
    for word in map(str, arguments):
        if word.startswith("--"):
            words[flag := word.removeprefix("--")] = []
        words[flag].append(word)
    return words


def with_changes(arguments: Sequence[object], changes: Mapping[str, str]) -> list[str]:
    """A flag that is there keeps its place, so that setting its own value changes nothing."""
    words = by_flag(arguments)
    for flag, value in changes.items():
        words[flag] = {ON: [f"--{flag}"], OFF: []}.get(value.lower(), [f"--{flag}", value])
    return [word for group in words.values() for word in group]


def take_count(changes: dict[str, str], flag: str, default: int | None) -> int | None:
    """Remove and return a change that other flags are worked out from."""
    if (text := changes.pop(flag, None)) is None:
        return default
    if text.lower() == OFF:
        return None
    if not (text.isdecimal() and int(text)):
        raise UserError(f"{flag} is set to {text!r}. Give a whole number above 0.")
    return int(text)
