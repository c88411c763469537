// A screenshot with the action's target outlined.

import { h } from "./dom.js";

/** @typedef {{ x: number, y: number, width: number, height: number }} Box */

/**
 * @param {string} src
 * @param {string} alt
 * @param {Partial<Box> | null} [box] in the viewport's CSS pixels
 * @param {{ width: number, height: number } | null} [viewport] the picture's own size if left out
 */
export function screenshot(src, alt, box, viewport) {
  const image = h("img", { src, alt });
  const figure = h("figure", { class: "shot" }, image);
  image.addEventListener("load", () => {
    if (!box?.width || !box.height) return;
    const width = viewport?.width || image.naturalWidth;
    const height = viewport?.height || image.naturalHeight;
    const outline = h("div", { class: "outline" });
    outline.style.left = `${(100 * (box.x ?? 0)) / width}%`;
    outline.style.top = `${(100 * (box.y ?? 0)) / height}%`;
    outline.style.width = `${(100 * box.width) / width}%`;
    outline.style.height = `${(100 * box.height) / height}%`;
    figure.append(outline);
  });
  return figure;
}
