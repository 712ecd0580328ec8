"""Writes the Python and TypeScript types of the HTTP API from the built server's /openapi.json.

scripts/dev build release product && scripts/dev python scripts/generate_types.py
"""

import http.client
import json
import os
import secrets
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
NOTICE = "scripts/generate_types.py writes this file from /openapi.json. Do not edit it."

Schema = dict[str, Any]


@dataclass(frozen=True)
class Language:
    """How a language spells types. `{}` stands for the type inside."""

    scalars: dict[str, str]
    array: str
    mapping: str
    anything: str
    literals: str
    between_literals: str


PYTHON = Language(
    scalars={"integer": "int", "number": "float", "string": "str", "boolean": "bool", "null": "None"},
    array="list[{}]",
    mapping="dict[str, {}]",
    anything="object",
    literals="Literal[{}]",
    between_literals=", ",
)
TYPESCRIPT = Language(
    scalars={"integer": "number", "number": "number", "string": "string", "boolean": "boolean", "null": "null"},
    array="Array<{}>",
    mapping="{{ [key: string]: {} }}",
    anything="unknown",
    literals="{}",
    between_literals=" | ",
)


def spell(schema: Schema, language: Language) -> str:
    if "$ref" in schema:
        return str(schema["$ref"].rsplit("/", 1)[1])
    if "anyOf" in schema:
        return " | ".join(spell(each, language) for each in schema["anyOf"])
    if "enum" in schema:
        return language.literals.format(language.between_literals.join(map(json.dumps, schema["enum"])))
    if schema["type"] == "array":
        return language.array.format(spell(schema["items"], language))
    if schema["type"] == "object":
        values = schema.get("additionalProperties")
        return language.mapping.format(spell(values, language) if values else language.anything)
    types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    if ("minimum" in schema or "exclusiveMinimum" in schema) and "maxLength" not in schema:
        # The server also takes a number in a string, but never answers with one.
        types = [each for each in types if each != "string"]
    return " | ".join(language.scalars[each] for each in types)


def python_class(name: str, schema: Schema) -> str:
    keys = ""
    for key, value in schema["properties"].items():
        spelled = spell(value, PYTHON)
        keys += f"    {key}: {spelled if key in schema.get('required', ()) else f'NotRequired[{spelled}]'}\n"
    return f'class {name}(TypedDict):\n    """{schema["description"]}."""\n\n{keys}'


def python_source(schemas: dict[str, Schema]) -> str:
    aliases = "".join(f"{name} = {spell(schema, PYTHON)}\n" for name, schema in schemas.items() if "enum" in schema)
    header = (
        f'"""The API\'s objects, as plain dictionaries. {NOTICE}"""\n\n# ruff: noqa: E501\n# fmt: off\n\n'
        f"from typing import Literal, NotRequired, TypedDict\n\n{aliases}"
    )
    return "\n\n".join([header, *(python_class(name, each) for name, each in schemas.items() if "enum" not in each)])


def typescript_type(name: str, schema: Schema) -> str:
    if "enum" in schema:
        return f"export type {name} = {spell(schema, TYPESCRIPT)};\n"
    keys = "".join(
        f"  {key}{'' if key in schema.get('required', ()) else '?'}: {spell(value, TYPESCRIPT)};\n"
        for key, value in schema["properties"].items()
    )
    return f"/** {schema['description']}. */\nexport type {name} = {{\n{keys}}};\n"


def typescript_source(schemas: dict[str, Schema]) -> str:
    return "\n".join([f"// {NOTICE}\n", *(typescript_type(name, schema) for name, schema in schemas.items())])


def sources(document: Schema) -> dict[Path, str]:
    """Each generated file, with the text that it should have."""
    schemas = dict(sorted(document["components"]["schemas"].items()))
    return {
        ROOT / "python" / "spikefit" / "shapes.py": python_source(schemas),
        ROOT / "web" / "src" / "api" / "types.ts": typescript_source(schemas),
    }


def served_document() -> Schema:
    token = secrets.token_hex()
    command = [str(ROOT / "build" / "release" / "bin" / "spikefit"), "serve", "--port", "0"]
    with tempfile.TemporaryDirectory() as home:
        env = os.environ | {"SPIKEFIT_HOME": home, "SPIKEFIT_TOKEN": token}
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None
                connection = http.client.HTTPConnection(server.stdout.readline().strip().split("//")[1])
                connection.request("GET", "/openapi.json", headers={"Authorization": f"Bearer {token}"})
                document: Schema = json.load(connection.getresponse())
                connection.close()
                return document
            finally:
                server.terminate()


if __name__ == "__main__":
    for path, text in sources(served_document()).items():
        path.write_text(text)
