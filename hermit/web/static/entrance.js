// Leads a bookmark or a typed address to the same page under the dashboard's secret path.
// The path is kept in localStorage, which a browser keeps apart for each port, unlike a cookie.
{
  const script = document.currentScript;
  const folder = new URL("..", script.src);
  if ("locked" in script.dataset) {
    const secretPath = localStorage.getItem(`hermit ${folder.pathname}`);
    if (secretPath && !location.pathname.startsWith(secretPath)) {
      const page = location.pathname.slice(folder.pathname.length).split("/").pop();
      location.replace(secretPath + page + location.search + location.hash);
    }
  } else {
    localStorage.setItem(`hermit ${new URL("..", folder).pathname}`, folder.pathname);
  }
}
