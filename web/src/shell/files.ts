/** Has the browser save this as a download. */
export function saveFile(content: Blob, fileName: string): void {
  const link = document.createElement("a");
  link.download = fileName;
  link.href = URL.createObjectURL(content);
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  link.click();
}

/** Opens the browser's own dialog for choosing a file. */
export function chooseFile(onChosen: (files: File[]) => void, accept = ""): void {
  const input = Object.assign(document.createElement("input"), { type: "file", accept });
  input.addEventListener("change", () => onChosen([...(input.files ?? [])]));
  input.click();
}
