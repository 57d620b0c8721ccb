"""The page's "Use via API". Gradio's own prints JavaScript and Bash that cannot send two files."""

import json
import shlex

import gradio as gr

ABOUT = """These run as they are, in a folder that holds `person.jpg` and `garment.jpg`. `/tryon` also takes
`category`, `prompt`, `steps`, `oano`, `seed`, `guidance`, `model`, `start` and `length`, and a list of garments as one
outfit. `/compare` takes `steps`, `oano` and `start` for each side, as in `left_steps`, and a `real` photo."""
PYTHON = """from gradio_client import Client, handle_file

client = Client({address})
photos = {{"person": handle_file("person.jpg"), "garment": handle_file("garment.jpg")}}
png, settings = client.predict(**photos, api_name="/tryon")
left, left_settings, right, right_settings = client.predict(**photos, api_name="/compare")
print(png, left, right, settings)"""
JAVASCRIPT = """import {{ openAsBlob }} from "node:fs";

const api = {api};
async function upload(name) {{
  const body = new FormData();
  body.append("files", await openAsBlob(name), name);
  const [path] = await (await fetch(`${{api}}/upload`, {{ method: "POST", body }})).json();
  return {{ path, meta: {{ _type: "gradio.FileData" }} }};
}}
const body = JSON.stringify({{ person: await upload("person.jpg"), garment: await upload("garment.jpg") }});
const headers = {{ "Content-Type": "application/json" }};
const {{ event_id }} = await (await fetch(`${{api}}/call/v2/tryon`, {{ method: "POST", headers, body }})).json();
console.log(await (await fetch(`${{api}}/call/tryon/${{event_id}}`)).text());"""
CURL = r"""API={api}
upload() {{
  printf '{{"path": %s, "meta": {{"_type": "gradio.FileData"}}}}' "$(curl -s "$API/upload" -F "files=@$1" | tr -d '[]')"
}}
EVENT=$(curl -s "$API/call/v2/tryon" -H 'Content-Type: application/json' \
  -d "{{\"person\": $(upload person.jpg), \"garment\": $(upload garment.jpg)}}" | cut -d '"' -f 4)
curl -sN "$API/call/tryon/$EVENT"
"""
COMMAND = """gradio predict {address} /tryon '{{
  "person": {{"path": "person.jpg", "meta": {{"_type": "gradio.FileData"}}}},
  "garment": {{"path": "garment.jpg", "meta": {{"_type": "gradio.FileData"}}}}
}}'"""
LANGUAGES = {"Python": "python", "JavaScript": "javascript", "curl": "shell", "Command line": "shell"}


def snippets(address: str) -> list[str]:
    """In the order of LANGUAGES."""
    api = f"{address.rstrip('/')}/gradio_api"
    return [
        PYTHON.format(address=json.dumps(address)),
        JAVASCRIPT.format(api=json.dumps(api)),
        CURL.format(api=shlex.quote(api)).strip(),
        COMMAND.format(address=shlex.quote(address)),
    ]


def add_snippets() -> None:
    address = gr.Textbox(visible=False)
    with gr.Accordion("Use via API", open=False, elem_id="api") as panel:
        gr.Markdown(ABOUT)
        blocks = [gr.Markdown(elem_classes="snippet") for _ in LANGUAGES]

    def fenced(address: str) -> list[str]:
        texts = zip(LANGUAGES.items(), snippets(address), strict=True)
        return [f"**{name}**\n```{language}\n{text}\n```" for (name, language), text in texts]

    panel.expand(fenced, address, blocks, js="() => gradio_config.root", queue=False, api_visibility="private")
