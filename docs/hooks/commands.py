"""A MkDocs hook that writes the command reference from the commands themselves."""

import re
from html import escape

from typer.main import get_command

from cogdiag.cli.app import app

PLACEHOLDER = "<!-- The command reference is generated here. -->"


def on_page_markdown(markdown, **_):
    if PLACEHOLDER not in markdown:
        return markdown
    sections = [section(name, command) for name, command in all_commands(get_command(app))]
    return markdown.replace(PLACEHOLDER, "\n\n".join(sections))


def all_commands(group, prefix="cogdiag"):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from all_commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def section(name, command):
    """The command's purpose, its usage, and a table for each panel of its --help."""
    usage, panels = [name], {}
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            title, spellings = "Arguments", [parameter.name.upper()]
            usage.append(spellings[0] if parameter.required else f"[{spellings[0]}]")
        else:
            title = parameter.rich_help_panel or "Options"
            spellings = [*parameter.opts, *parameter.secondary_opts]
        names = ", ".join(f"`{spelling}`" for spelling in spellings)
        row = f"| {names} | {default(parameter)} | {as_text(parameter.help)} |"
        panels.setdefault(title, []).append(row)
    parts = [f"## {name}", as_text(command.help), f"```sh\n{' '.join(usage)} [OPTIONS]\n```"]
    for title, rows in panels.items():
        parts.append("\n".join([f"| {title} | Default | Meaning |", "|---|---|---|", *rows]))
    return "\n\n".join(parts)


def default(parameter):
    if parameter.required:
        return "required"
    if isinstance(parameter.default, bool):
        return "on" if parameter.default else "off"
    return "" if parameter.default is None else f"`{parameter.default}`"


def as_text(help_text):
    """Help on one line, with patterns such as after_* kept from being read as Markdown."""
    return re.sub(r"([*_|\[])", r"\\\1", escape(" ".join((help_text or "").split()), quote=False))
