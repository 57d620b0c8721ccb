// Choosing photos: by file, drop, paste, camera or example. Only the server judges a file.

let severalSent = Promise.resolve();
let pointedAt = null; // the box under the pointer

const isSeveral = (slot) => slot.startsWith("several");
const boxOf = (element) => element?.closest?.(".photo-box");
const filled = new Set(); // the slots that were given a photo, which the server may not yet have told
const isFilled = (slot) => filled.has(slot) || slot in page.state.photos;

function abortUpload(slot) {
  page.sending.get(slot)?.controller.abort();
  page.sending.delete(slot);
}

// Marks the start of a new choice for a slot. The kind, the prompt and the length belonged to the garment that goes.
function replacing(slot) {
  if (slot === "garment" && isFilled(slot)) page.gradio.fresh();
  abortUpload(slot);
  delete page.notices[slot];
  return nextNumber();
}

function upload(slot, file, after = commands) {
  const query = { number: replacing(slot), name: file.name, size: file.size };
  const sending = { name: file.name, controller: new AbortController() };
  sending.done = after.then(async () => {
    try {
      // Of a file that is too large, the server needs only the size. Any other is read first, as it may have gone.
      const body = new Blob(file.size > page.state.most_bytes ? [] : [await file.arrayBuffer()]);
      await ask(`upload/${slot}`, query, { body, signal: sending.controller.signal });
    } catch {
      page.notices[slot] = `'${file.name}' could not be sent. Choose it again, or choose a smaller file.`;
      await command(`remove/${slot}`, { number: query.number });
    }
    if (page.sending.get(slot) === sending) page.sending.delete(slot);
    draw();
  });
  page.sending.set(slot, sending);
  draw();
  return sending.done;
}

function addFiles(slot, files) {
  if (!files.length) return;
  if (!isSeveral(slot)) return upload(slot, files[0]);
  if (isFilled("garment") || Object.keys(page.state.photos).some(isSeveral)) page.gradio.fresh();
  for (const file of files) severalSent = upload(`several-${nextNumber()}`, file, Promise.all([severalSent, commands]));
}

async function chooseExample(role, name) {
  const number = replacing(role);
  filled.add(role);
  await command(`example/${role}`, { number, name });
  filled.delete(role);
}

function removePhoto(slot) {
  command(`remove/${slot}`, { number: replacing(slot) });
}

function complain(slot, text) {
  page.notices[slot] = text;
  draw();
}

async function pasteInto(slot) {
  try {
    const [item] = await navigator.clipboard.read();
    const type = item.types.find((name) => name.startsWith("image/"));
    upload(slot, new File([await item.getType(type)], `pasted.${type.slice("image/".length)}`));
  } catch {
    complain(slot, "No picture could be read from the clipboard. Copy one and press Ctrl+V, or choose a file.");
  }
}

// Shows `content` over the page, with a button for each of `actions`. Every button closes it.
function openDialog(content, actions = {}) {
  const dialog = element("dialog", { className: "photo-dialog" });
  const buttons = Object.entries({ ...actions, Close() {} }).map(([textContent, act]) =>
    element("button", { textContent, onclick: () => (act(), dialog.close()) }),
  );
  dialog.append(content, element("div", {}, ...buttons));
  dialog.addEventListener("close", () => dialog.remove());
  document.querySelector("#photos").append(dialog);
  dialog.showModal();
  return dialog;
}

async function photograph(slot) {
  let srcObject;
  try {
    srcObject = await navigator.mediaDevices.getUserMedia({
      video: { width: { ideal: 1920 }, height: { ideal: 1440 } },
    });
  } catch {
    return complain(slot, "The camera could not be opened. Allow it in your browser, or choose a file.");
  }
  const video = element("video", { srcObject, muted: true, playsInline: true });
  await video.play();
  const take = () => {
    const canvas = element("canvas", { width: video.videoWidth, height: video.videoHeight });
    canvas.getContext("2d").drawImage(video, 0, 0);
    canvas.toBlob((blob) => upload(slot, new File([blob], "camera.jpg")), "image/jpeg", 0.95);
  };
  const dialog = openDialog(video, { "Take the photo": take });
  dialog.addEventListener("close", () => srcObject.getTracks().forEach((track) => track.stop()));
}

const ACTIONS = {
  browse: (_, button) => boxOf(button).querySelector("input").click(),
  camera: photograph,
  paste: pasteInto,
  enlarge: (_, button) => openDialog(boxOf(button).querySelector("img").cloneNode()),
  remove: removePhoto,
  catalogue: (role) => openCatalogue(role),
  stop,
  delete: deleteAll,
};

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button[data-do]");
  if (button) ACTIONS[button.dataset.do](button.closest("[data-slot]")?.dataset.slot, button);
});
document.addEventListener("change", ({ target }) => {
  if (!boxOf(target)) return;
  addFiles(boxOf(target).dataset.slot, [...target.files]);
  target.value = "";
});
document.addEventListener("pointerover", ({ target }) => (pointedAt = boxOf(target)));
document.addEventListener("dragover", (event) => boxOf(event.target) && event.preventDefault());
document.addEventListener("drop", (event) => {
  if (!boxOf(event.target)) return;
  event.preventDefault();
  addFiles(boxOf(event.target).dataset.slot, [...event.dataTransfer.files]);
});
// Into the box under the pointer, or with the focus, or else the first that is empty.
document.addEventListener("paste", (event) => {
  const typing = event.target.matches("input, textarea") && event.clipboardData.getData("text/plain");
  if (typing || !event.clipboardData.files.length) return;
  event.preventDefault();
  const box = pointedAt ?? boxOf(document.activeElement);
  const empty = isFilled("person") || page.sending.has("person") ? "garment" : "person";
  addFiles(box?.dataset.slot ?? empty, [...event.clipboardData.files]);
});
