// Draws the visit's photos, notices and status. Names and messages are only ever set as text.

let revealedRun = null;

document.documentElement.classList.toggle("framed", window !== window.parent);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function button(action, properties, ...children) {
  const made = element("button", properties, ...children);
  made.dataset.do = action;
  return made;
}

// Builds the children anew only if `data` has changed, so that the focus stays and no alert is read out twice.
function fill(parent, data, build) {
  const described = JSON.stringify(data);
  if (!parent || parent.described === described) return;
  parent.described = described;
  parent.replaceChildren(...build(data));
}

// Scrolls only if the top of the target is out of view, or so low that little of it shows.
function reveal(target, block = "start") {
  const found = typeof target === "string" ? document.querySelector(target) : target;
  const { top, height } = found?.getBoundingClientRect() ?? {};
  if (top < 0 || top + Math.min(height, innerHeight / 2) > innerHeight) found.scrollIntoView({ block });
}

function drawBox(box) {
  const { slot } = box.dataset;
  const [sending, area] = [page.sending.get(slot), box.querySelector(".photo-area")];
  const photo = sending ? null : page.state.photos[slot];
  area.hint ??= area.firstElementChild;
  fill(area, [sending?.name, photo], () => {
    if (sending) return [`Sending ${sending.name}…`];
    return [photo ? element("img", { src: address(photo.url), alt: photo.name }) : area.hint];
  });
  const tools = { paste: !photo && !sending, enlarge: photo, camera: !photo && !sending, remove: photo || sending };
  for (const [name, shown] of Object.entries(tools)) box.querySelector(`[data-do=${name}]`).hidden = !shown;
}

function drawSeveral(notices) {
  const { photos } = page.state;
  const slots = new Set([...Object.keys(photos), ...Object.keys(notices), ...page.sending.keys()]);
  const rows = [...slots].filter((slot) => slot.startsWith("several-")).sort();
  const data = rows.map((slot) => [slot, photos[slot], notices[slot], page.sending.get(slot)?.name]);
  fill(document.querySelector("#several ul"), data, () =>
    data.map(([slot, photo, notice, sending]) => {
      const text = element(
        "span",
        { className: notice ? "notice" : "" },
        notice ?? photo?.name ?? `Sending ${sending}…`,
      );
      const picture = photo ? [element("img", { src: address(photo.url), alt: "" })] : [];
      const row = element("li", {}, ...picture, text, button("remove", {}, "Remove"));
      row.dataset.slot = slot;
      return row;
    }),
  );
}

function draw() {
  const { state } = page;
  const notices = { ...state.notices, ...page.notices };
  for (const notice of document.querySelectorAll("[data-notice]")) {
    const texts = notice.dataset.notice.split(" ").filter((place) => !page.sending.has(place) && notices[place]);
    fill(notice, texts.map((place) => notices[place]).join(" "), (text) => [text]);
    notice.hidden = !texts.length;
  }
  document.querySelectorAll(":is(#photos, #real) .photo-box").forEach(drawBox);
  document.querySelectorAll("#photos .examples").forEach(drawExamples);
  drawWorn();
  drawZoom();
  drawSeveral(notices);

  const waiting = page.sending.size ? "Waiting for the photos to arrive…" : "Starting…";
  const status = page.starting && !page.stopped ? waiting : state.status;
  drawOutfits(Boolean(status));
  const bar = document.querySelector(".status");
  if (bar) bar.hidden = !status;
  fill(bar?.firstElementChild, status ?? "", (text) => [text]);

  const run = state.refused && `${page.key}:${state.refused.run}`;
  if (run && !status && run !== revealedRun) {
    revealedRun = run;
    const { place } = state.refused;
    reveal(`[data-notice~="${place}"], li[data-slot="${place}"]`, "center");
  }
}
