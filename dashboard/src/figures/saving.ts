/** A drawn figure as a PNG or a PDF. The browser makes both, with its own fonts. */

const PNG_SCALE = 2.5;
/** Browsers refuse a larger canvas. */
const MAX_SIDE = 16_000;

export const svgAddress = (svg: string) => `data:image/svg+xml,${encodeURIComponent(svg)}`;

async function imageOf(svg: string) {
  const image = new Image();
  image.src = svgAddress(svg);
  await image.decode();
  return image;
}

export async function png(svg: string): Promise<Blob> {
  const image = await imageOf(svg);
  const scale = Math.min(PNG_SCALE, MAX_SIDE / Math.max(image.width, image.height));
  const canvas = new OffscreenCanvas(image.width * scale, image.height * scale);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

/** Prints it alone, on a page of its own size. Saved as a PDF, it keeps its lines and its text. */
export async function printAlone(svg: string, name: string) {
  const image = await imageOf(svg);
  const style = document.createElement("style");
  image.className = "printed";
  style.textContent = `
    @page { size: ${image.width}px ${image.height + 1}px; margin: 0; }
    .printed { display: none; }
    @media print {
      html, body { min-height: 0; background: #fff; color-scheme: light; }
      body > * { display: none !important; }
      body > .printed { display: block !important; }
    }`;
  // The browser offers the page's title as the file's name.
  const title = document.title;
  document.title = name;
  document.body.append(style, image);
  const tidy = () => {
    document.title = title;
    style.remove();
    image.remove();
  };
  addEventListener("afterprint", tidy, { once: true });
  print();
}
