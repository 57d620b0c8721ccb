// Two close looks at a comparison, which move together. Each scrolls by touch, wheel or arrow keys, or is dragged.

function drawZoom() {
  const [section, { zoom }] = [document.querySelector(".zoom"), page.state];
  if (!section) return;
  section.hidden = !zoom;
  if (zoom) fill(section.querySelector("div"), zoom, () => zoomPanes(zoom, section.querySelector("input")));
}

function zoomPanes({ urls, focus }, factor) {
  let [x, y] = focus; // the middle of the view, as shares of the picture
  const panes = urls.map((url, n) => {
    const picture = element("img", { src: address(url), alt: "", draggable: false, onload: () => place() });
    return element("figure", { tabIndex: 0, role: "img", ariaLabel: `${["Left", "Right"][n]}, enlarged` }, picture);
  });
  let held = null; // the pane that the visitor moves. Any other scrolling is the layout's, and is undone

  function place() {
    for (const pane of panes.filter((other) => other !== held)) {
      pane.firstChild.style.width = `${100 * factor.value}%`;
      pane.scrollTo(x * pane.scrollWidth - pane.clientWidth / 2, y * pane.scrollHeight - pane.clientHeight / 2);
    }
  }

  function placeBoth() {
    held = null;
    place();
  }

  for (const pane of panes) {
    const hold = () => (held = pane);
    for (const name of ["pointerdown", "wheel", "keydown"]) pane.addEventListener(name, hold, { passive: true });
    pane.onscroll = () => {
      if (pane === held && pane.clientWidth) {
        x = (pane.scrollLeft + pane.clientWidth / 2) / pane.scrollWidth;
        y = (pane.scrollTop + pane.clientHeight / 2) / pane.scrollHeight;
      }
      place();
    };
    pane.onpointermove = ({ pointerType, buttons, movementX, movementY }) =>
      pointerType === "mouse" && buttons && pane.scrollBy(-movementX, -movementY);
    new ResizeObserver(placeBoth).observe(pane);
  }
  factor.oninput = placeBoth;
  return panes;
}
