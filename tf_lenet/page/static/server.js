// Asking the server, which does all the arithmetic.

/** With a `body` it is a POST. An error's message is for the user. */
export async function send(path, body, signal) {
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    body,
    signal,
  }).catch(() => {
    throw new Error(body instanceof File ? "It could not be sent." : "The server does not answer.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw new Error(error);
}

export const ask = async (path, body, signal) => (await send(path, body, signal)).json();

export const fromBase64 = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

/** Runs `work` once at a time. Calls that come meanwhile are merged into one more run. */
export function oneAtATime(work) {
  let busy = false;
  let again = false;
  return async () => {
    again = true;
    if (busy) return;
    busy = true;
    try {
      while (again) {
        again = false;
        await work();
      }
    } finally {
      busy = false;
    }
  };
}
