// The examples under each photo, the catalogue's dialog, and a link that names a garment.

const STRIP = 12;
const TYPING_MS = 200;
const firstPages = {}; // by role

function tile(role, { id, name, kind, url }, captioned) {
  const picture = element("img", { src: address(url), alt: captioned ? "" : name, loading: "lazy" });
  const caption = captioned ? [element("span", {}, name), element("small", {}, kind)] : [];
  const made = element("button", { className: "gallery-item", title: name }, picture, ...caption);
  made.onclick = () => (made.closest("dialog")?.close(), chooseExample(role, id));
  return made;
}

function drawExamples(strip) {
  const { role } = strip.dataset;
  if (!(role in firstPages)) {
    firstPages[role] = null;
    post(`catalogue/${role}`).then((first) => ((firstPages[role] = first), draw()));
  }
  if (!firstPages[role]) return;
  fill(strip, firstPages[role], ({ entries, total }) => {
    const all = button("catalogue", { className: "browse" }, `Browse all ${total.toLocaleString("en")}`);
    const offersAll = role === "garment" || total > STRIP;
    return [...entries.slice(0, STRIP).map((entry) => tile(role, entry)), ...(offersAll ? [all] : [])];
  });
}

function openCatalogue(role) {
  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search", maxLength: 200 });
  const options = firstPages[role].kinds.map(([name, count]) => new Option(`${name} (${count})`, name));
  const kind = element("select", { ariaLabel: "Kind" }, new Option("All kinds", ""), ...options);
  const [grid, count] = [element("section"), element("p", { role: "status" })];
  const more = element("button", { textContent: "Show more", hidden: true, onclick: () => list(grid.children.length) });
  let latest = 0;

  async function list(first) {
    const asked = (latest += 1);
    const { entries, total } = await post(`catalogue/${role}`, { search: search.value, kind: kind.value, first });
    if (asked !== latest) return;
    const tiles = entries.map((entry) => tile(role, entry, true));
    if (first) grid.append(...tiles), tiles[0]?.focus();
    else grid.replaceChildren(...tiles), grid.parentNode.scrollTo(0, 0);
    count.textContent = total ? `${grid.children.length} of ${total}` : "Nothing matches: try fewer words, or all kinds.";
    more.hidden = grid.children.length >= total;
  }

  let typing = null;
  search.oninput = () => (clearTimeout(typing), (typing = setTimeout(() => list(0), TYPING_MS)));
  kind.onchange = () => list(0);
  const parts = [element("header", {}, search, kind), element("article", {}, grid, more), count];
  Object.assign(openDialog(element("main", {}, ...parts)), { ariaLabel: "Catalogue" }).classList.add("catalogue");
  list(0);
}

// Once for each link, so that a reload keeps what the visitor has chosen since.
function followLink() {
  const linked = new URLSearchParams(location.search).get("garment");
  const reloaded = performance.getEntriesByType("navigation")[0]?.type === "reload";
  if (linked && !reloaded) chooseExample("garment", linked);
}
