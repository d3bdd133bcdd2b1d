// What this tab had before a reload. The history entry can hold a photo, and goes with the tab.

const held = history.state ?? {};

export const recalled = (name) => held[name];

export function remember(name, value) {
  held[name] = value;
  try {
    history.replaceState(held, "");
  } catch {
    // Safari allows only so many calls a minute. The next one stores this too.
  }
}

// Following a link within the page makes a new entry.
addEventListener("hashchange", () => history.replaceState(held, ""));
