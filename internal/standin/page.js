// The visitor's link may be good for one use, so this script asks for it once: by a reload,
// when the application answers. Until then it checks another address of the same Service.
(async () => {
  // The parser puts the fallbacks that follow into this element. Outside the document they do nothing.
  document.currentScript.parentElement.remove();
  const style = document.querySelector("style");
  if (!style.sheet) {
    // An ingress's policy has blocked it.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(style.textContent);
    document.adoptedStyleSheets = [sheet];
  }

  const checkEvery = 2000, reloadEvery = 5000, checkName = "servicepods-page";
  const { namespace, service, gapSeconds } = document.querySelector("main").dataset;
  const byId = id => document.getElementById(id);
  const pause = ms => new Promise(resolve => setTimeout(resolve, ms));
  document.querySelector("button").onclick = () => location.reload();

  // Answers that an ingress gives while the Service has no endpoint, and that an application
  // may give too. Traefik's 404 is byte for byte that of a server written in Go.
  const doubtful = new Set(["404 text/plain; charset=utf-8 null"]);

  async function ask(method, path, credentials, purpose) {
    try {
      const response = await fetch(location.origin + path, {
        method, credentials, cache: "no-store", redirect: "manual", referrerPolicy: "no-referrer",
        headers: { Accept: "application/json", "Servicepods-Page": purpose },
        signal: AbortSignal.timeout(30000),
      });
      const { status, headers } = response;
      const facts = status === 503 ? await response.json().catch(() => null) : null;
      const ours = facts?.namespace === namespace && facts?.service === service;
      if (ours && facts.page) show(facts.page);
      // A CDN has the codes from 520 for an origin that is down.
      const down = [429, 502, 503, 504].includes(status) || status >= 520;
      return { status, ours, down, shape: `${status} ${headers.get("Content-Type")} ${headers.get("ETag")}` };
    } catch {
      return { down: true };
    }
  }

  function show({ texts, ready = 0, total = 0 }) {
    for (const [id, text] of Object.entries(texts)) {
      // A screen reader announces every write, even of the same text.
      if (byId(id) && byId(id).textContent !== text) byId(id).textContent = text;
    }
    document.title = document.querySelector("h1").textContent;
    Object.assign(document.querySelector("progress"), { max: total || 1, value: ready, hidden: !total });
  }

  // An ingress may route only a prefix of the path to this Service. The shortest one at which
  // the stand-in answers comes from the ingress's rules, and so has none of the link's secret.
  // It returns nothing if there is none, as when the ingress routes one exact path.
  async function findRoute() {
    const segments = location.pathname.replace(/\/$/, "").split("/");
    const routes = segments.map((_, i) => ({ prefix: segments.slice(0, i + 1).join("/") + "/", credentials: "omit" }));
    let answer;
    for (const route of routes) {
      answer = await ask("GET", route.prefix + checkName, route.credentials, "search");
      if (answer.ours) return route;
      // The visitor's cookies go along only if the ingress wants a sign-in. A redirect has the status 0.
      if (route.credentials === "omit" && [0, 401, 403].includes(answer.status)) routes.push({ ...route, credentials: "same-origin" });
      // Traefik falls back on whatever serves a shorter prefix.
      if ([200, 404].includes(answer.status)) doubtful.add(answer.shape);
    }
    // The stand-in has gone since it sent this page.
    if (answer.down) return routes[0];
  }

  async function awaitApplication({ prefix, credentials }) {
    for (let doubtedSince; ;) {
      await pause(checkEvery);
      let answer = await ask("GET", prefix + checkName, credentials, "poll");
      // Most applications have a front page, which settles the doubt.
      if (doubtful.has(answer.shape)) answer = await ask("HEAD", prefix, credentials, "poll");
      if (!answer.down && !doubtful.has(answer.shape)) return;
      doubtedSince = answer.down ? undefined : doubtedSince ?? performance.now();
      byId("offer").hidden = answer.down;
      if (!answer.down) show({ texts: { explanation: "The application seems to be on its way.", reason: "", parts: "" } });
      if (performance.now() - doubtedSince >= gapSeconds * 1000) return;
    }
  }

  const route = await findRoute();
  await (route ? awaitApplication(route) : pause(reloadEvery));
  if (byId("unsent")) {
    if (route) show({ texts: { status: "Ready", state: "is ready", explanation: "The application is answering now.", reason: "", parts: "" } });
    byId("offer").hidden = false;
  } else {
    location.reload();
  }
})();
