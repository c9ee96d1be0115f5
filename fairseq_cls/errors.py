"""The one exception that users are meant to see."""


class UserError(ValueError):
    """Bad input. The message names the cause and the fix, and is shown without a traceback."""


def check_range(name: str, value: float, lowest: float, highest: float | None = None) -> None:
    if not (lowest <= value and (highest is None or value <= highest)):
        allowed = f"{lowest} or more" if highest is None else f"from {lowest} to {highest}"
        raise UserError(f"{name} is {value}. Give a number that is {allowed}.")
