import { showEmbeddedSession } from "./embedded.js";

showEmbeddedSession("session", document.getElementById("main"));
