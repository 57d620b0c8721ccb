// The outfit so far, this visit's results, and two of them side by side.

let picked = []; // the ids of the results that stand side by side, from the earlier choice

const tryOn = () => document.querySelector("#go").click();
const namesOf = (garments) => garments.map(({ name }) => name).reverse().join(" + "); // the newest first

async function keepOutfit() {
  page.gradio.fresh();
  replacing("person");
  await command("keep", { number: replacing("garment") });
  chooseNext();
}

function chooseNext() {
  reveal("#photos");
  document.querySelector("#garment .photo-area").focus({ preventScroll: true });
}

async function takeOff(worn) {
  await command("take-off", { worn });
  if (page.state.worn.length || page.state.photos.garment) tryOn();
}

// It goes back into the garment's box, to be replaced there. If that holds a new garment already, this is its place.
async function swap(worn) {
  const before = page.state.photos.garment?.url;
  await command("swap", { worn, number: nextNumber() });
  if (page.state.photos.garment?.url === before) tryOn();
  else chooseNext();
}

function drawWorn() {
  const [section, { worn }] = [document.querySelector(".worn"), page.state];
  if (!section) return;
  section.hidden = !worn.length;
  fill(section.querySelector("ul"), worn, () =>
    worn.map(({ id, name, kind, url }) =>
      element(
        "li",
        {},
        element("img", { src: address(url), alt: "" }),
        element("span", { title: name }, element("b", {}, kind), name),
        element("button", { ariaLabel: `Swap ${name}`, onclick: () => swap(id) }, "Swap"),
        element("button", { ariaLabel: `Take off ${name}`, onclick: () => takeOff(id) }, "Take off"),
      ),
    ),
  );
}

function pick(id, checked) {
  picked = [...picked.filter((other) => other !== id), ...(checked ? [id] : [])].slice(-2);
  draw();
  if (checked && picked.length === 2) reveal(".side-by-side");
}

function drawOutfits(running) {
  const [section, { outfits }] = [document.querySelector(".outfits"), page.state];
  if (!section) return;
  section.hidden = outfits.length < 2;
  picked = picked.filter((id) => outfits.some((outfit) => outfit.id === id));
  const list = section.querySelector("ul");
  fill(
    list,
    outfits.map(({ id }) => id),
    () =>
      outfits.map(({ id, garments, url }) => {
        const [name, onclick] = [namesOf(garments), () => command("show", { outfit: id })];
        const picture = element("img", { src: address(url), alt: "" });
        const box = element("input", { type: "checkbox", ariaLabel: `Side by side: ${name}` });
        box.onchange = () => pick(id, box.checked);
        const show = element("button", { title: name, onclick }, picture, element("span", {}, name));
        return element("li", {}, show, element("label", {}, box, "Side by side"));
      }),
  );
  outfits.forEach(({ id, shown }, n) => {
    Object.assign(list.children[n].firstChild, { ariaPressed: shown && !running, disabled: running });
    list.children[n].querySelector("input").checked = picked.includes(id);
  });
  drawSideBySide(outfits.filter(({ id }) => picked.includes(id)).map(({ url, garments }) => ({ url, garments })));
}

function drawSideBySide(both) {
  const section = document.querySelector(".side-by-side");
  if (!section) return;
  section.hidden = both.length < 2;
  const named = ({ name, url }) => element("p", {}, element("img", { src: address(url), alt: "" }), name);
  fill(section, both, () =>
    both.map(({ url, garments }) => {
      const picture = element("img", { src: address(url), alt: `Wearing ${namesOf(garments)}` });
      return element("figure", {}, picture, element("figcaption", {}, ...garments.map(named)));
    }),
  );
}
