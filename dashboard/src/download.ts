const MAX_NAME = 110;

/** The address says which run and which view this is, so no two views' files share a name. */
export function fileName(title: string): string {
  const [, , run = ""] =
    /^\/(runs|studies)\/([^/]+(\/cells\/[^/]+)?)/.exec(location.pathname) ?? [];
  const choices = [...new URLSearchParams(location.search).values()];
  const words = [decodeURIComponent(run).replace("/cells/", " "), title, ...choices].join(" ");
  const name = (words.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ["pqdns"]).join("-");
  if (name.length <= MAX_NAME) return name;
  const hash = Array.from(name).reduce((sum, c) => (sum * 31 + c.charCodeAt(0)) % 2 ** 32, 0);
  return `${name.slice(0, MAX_NAME)}-${hash.toString(16)}`;
}

export function download(title: string, extension: string, type: string, content: string | Blob) {
  const link = document.createElement("a");
  link.download = `${fileName(title)}.${extension}`;
  link.href = URL.createObjectURL(new Blob([content], { type }));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export const FORMATS = {
  html: "One HTML file",
  csv: "CSV",
  latex: "LaTeX",
  markdown: "Markdown",
  json: "JSON",
  svg: "The first plot, as SVG",
};
