// While no pod is an endpoint, connections are refused or a proxy answers 502.
// A blind reload would strand the visitor there.
const delay = 2000;
async function check() {
  try {
    const response = await fetch(location.href, {
      cache: "no-store",
      redirect: "manual",
      // The second keeps a placeholder that holds connections from holding this one.
      headers: { Accept: "application/json", "Servicepods-Page": "poll" },
      signal: AbortSignal.timeout(30000),
    });
    if (![502, 503, 504].includes(response.status)) {
      location.reload();
      return;
    }
    const { explanation, reason } = await response.json();
    if (typeof explanation === "string") {
      show("explanation", explanation);
      show("reason", reason ?? "");
    }
  } catch {
    // Nothing is listening yet, or the answer is a proxy's.
  }
  setTimeout(check, delay);
}
// A screen reader announces every write, even of the same text.
function show(id, text) {
  const element = document.getElementById(id);
  if (element.textContent !== text) element.textContent = text;
}
setTimeout(check, delay);
