// Posts the page's payment, and shows what the server made of it.
export {};

const form = /** @type {HTMLFormElement} */ (document.getElementById("payment"));
const button = /** @type {HTMLButtonElement} */ (document.getElementById("mark-paid"));
const status = /** @type {HTMLElement} */ (document.getElementById("status"));
const remittance = /** @type {HTMLInputElement | null} */ (document.getElementById("remittance"));

/**
 * @param {"paid" | "failed"} result
 * @param {string} text
 */
function show(result, text) {
  status.dataset.result = result;
  status.textContent = text;
}

remittance?.addEventListener("change", () => {
  const file = remittance.files?.[0];
  const attached = /** @type {HTMLElement} */ (document.getElementById("attached"));
  attached.textContent = file ? `Attached: ${file.name}` : "No file attached";
});

button.addEventListener("click", async () => {
  // The last payment's confirmation must not pass for this one's.
  delete status.dataset.result;
  status.textContent = "";

  const body = new URLSearchParams();
  for (const input of form.querySelectorAll("input")) body.set(input.name, input.value);
  const file = remittance?.files?.[0];
  if (file) body.set("remittance", file.name);
  try {
    const response = await fetch("pay", { method: "POST", body });
    const answer = await response.json();
    if (response.ok) show("paid", "Reconciliation complete");
    else show("failed", answer.detail);
  } catch {
    show("failed", "The server did not confirm the payment");
  }
});
