const RETRY_MS = 2000;

/** With a `body` it is a POST. A failure throws an error with the server's own words. */
export async function api(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server does not answer. Is `ptc web` still running?");
  });
  const data = await response.json().catch(() => null);
  if (!response.ok) throw new Error(data?.detail ?? `The server failed with status ${response.status}.`);
  return data;
}

/** Gives `onNews` each event of a session's stream, until `signal` aborts. `restart` gets its state afresh. */
export function watch(path, onNews, signal) {
  let after = 0;
  let source = null;
  let timer = null;

  function restart() {
    source?.close();
    clearTimeout(timer);
    // A browser has only six connections to a server, so a tab that is out of sight gives up its own.
    if (signal.aborted || document.hidden) return;
    source = new EventSource(`api/${path}/stream?after=${after}`);
    source.onmessage = (event) => {
      const news = JSON.parse(event.data);
      after = news.page?.next ?? after;
      if (news.problem) source.close();
      onNews(news);
    };
    source.onerror = () => {
      source.close();
      timer = setTimeout(restart, RETRY_MS);
      api(path).catch((error) => onNews({ problem: error.message }));
    };
  }

  document.addEventListener("visibilitychange", restart, { signal });
  signal.addEventListener("abort", restart);
  restart();
  return restart;
}
