// The page: its layout, and the conversation with the server.

const CHUNK_BYTES = 1 << 20
const MAX_LINK = 6000 // characters; servers and proxies refuse much longer addresses

// One action is under way at a time. A later action with the same `key` replaces one that still
// waits, so a dragged slider never builds a backlog.
function conversation(model, onIdle) {
  const queue = []
  let current = null, count = Math.floor(Math.random() * 1e9)
  const next = () => {
    if (current || !queue.length) return
    current = queue.shift()
    model.send_msg({...current.action, id: ++count})
  }
  return {
    send: (action, key) => new Promise((resolve) => {
      if (key && queue.at(-1)?.key == key) queue.pop()
      queue.push({action, key, resolve})
      next()
      onIdle()
    }),
    heard(reply) {
      if (!current || reply.ack != count) return
      current.resolve(!reply.refused)
      current = null
      next()
    },
    get idle() { return !current },
  }
}

function base64(blob) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), {onerror: reject})
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "")
    reader.readAsDataURL(blob)
  })
}

export function render({model, el}) {
  const state = JSON.parse(model.initial)
  const root = h(".bench")
  const markBusy = () => root.setAttribute("aria-busy", !width || !talk.idle || !!restTimer || uploads > 0 || state.status.waiting.length > 0)
  const talk = conversation(model, markBusy)
  let restTimer, linkTimer, width = 0, uploads = 0
  const pieces = [] // of the file that is arriving
  const alerts = h(".results.alerts", {role: "alert"})
  // On a small screen, a message is repeated beside the control that was last used.
  const problem = h("p.problem", {"aria-hidden": true})
  let cause = null
  const showAlerts = (texts, leads = []) => {
    alerts.hidden = !texts.length
    problem.textContent = texts[0] ?? ""
    texts.length && cause ? cause.append(problem) : problem.remove()
    fill(alerts, texts.map((text, at) => h("p.alert", {}, text,
      at == 0 && state.served && leads.map(([href, title]) => [" ", h("a", {href}, `Open it on “${title}” ›`)]))))
  }
  // What is saved or shared must include whatever was typed or dragged a moment ago.
  const caughtUp = () => { restAfter(null); return talk.send({do: "rest"}) }
  const settled = async () => {
    await caughtUp()
    while (state.status.waiting.some((job) => !job.long)) await new Promise((resolve) => setTimeout(resolve, 50))
  }
  const kept = state.served ? history.state : null
  const theme = new URL(location).searchParams.get("theme")
  const saveAddress = () => {
    clearTimeout(linkTimer)
    if (state.link.length > MAX_LINK) return history.replaceState({...state.memory, link: state.link}, "")
    history.replaceState(state.memory, "", state.link + (theme ? `&theme=${encodeURIComponent(theme)}` : ""))
  }
  const saveAddressSoon = () => {
    clearTimeout(linkTimer)
    if (state.served && width) linkTimer = setTimeout(saveAddress, 100)
  }
  if (state.served) window.evoloomSaveAddress = () => width && caughtUp().then(saveAddress)
  const restAfter = (seconds) => {
    clearTimeout(restTimer)
    restTimer = seconds !== null && setTimeout(() => { restTimer = false; talk.send({do: "rest"}) }, 1000 * seconds)
  }
  const bench = {
    send: talk.send,
    set(name, value, dragging) {
      restAfter(dragging ? state.pause.held : null)
      talk.send({do: "set", name, value, dragging}, name)
    },
    settled,
    idle: () => talk.idle,
    download: (action) => settled().then(() => talk.send(action)),
    explain: explainer(state.glossary, state.served),
    meaning: (name) => state.meanings[name],
    // Several files, as [path, file] pairs, go end to end and are kept as one upload.
    async upload(name, title, files, report) {
      const limit = state.page.uploadLimit, whole = new Blob(files.map(([, file]) => file))
      if (whole.size > limit * 1e6) return showAlerts([`${title} is larger than the limit of ${limit} MB. Try gzip or zip.`])
      const members = files[0][0] == title ? [] : files.map(([path, file]) => [path, file.size])
      for (let at = 0, going = true; going && (at < whole.size || at == 0); at += CHUNK_BYTES) {
        report(at / (whole.size || 1))
        const chunk = await base64(whole.slice(at, at + CHUNK_BYTES)), last = at + CHUNK_BYTES >= whole.size
        going = await talk.send({do: "upload", name, file: title, chunk, first: at == 0, last, members: last ? members : []})
      }
    },
    uploading(change) { uploads += change; markBusy() },
  }

  const [title, question, intro, presetAbout] = [h("h1"), h("p.question"), h("p.intro"), h("p.preset.small")]
  const presets = h("select.grow", {"aria-label": "Presets", onchange: () => talk.send({do: "preset", name: presets.value})})
  const reset = button("Reset", () => talk.send({do: "preset"}))
  const draw = button("New draw", () => talk.send({do: "draw"}), {title: "Simulate again with another random seed"})
  const pin = button("Pin", () => talk.send({do: "pin"}), {title: "Keep this run on the charts, to compare others with it"})
  const copy = button("Copy link", async () => {
    await caughtUp()
    if (state.link.length > MAX_LINK) return showAlerts(["The typed text is too long for a link. Upload it as a file."])
    const address = new URL(state.link, location.href).href
    try {
      await navigator.clipboard.writeText(address)
    } catch { // the clipboard exists only on https and on this computer, and may be refused
      return prompt("Copy this link", address)
    }
    copy.textContent = "Copied"
    setTimeout(() => (copy.textContent = "Copy link"), 1500)
  }, {hidden: !state.served})
  const pinned = h("p.pinned.small")
  const places = {basic: h(".controls"), more: h(".controls"), views: h(".views"), styles: h(".views")}
  const controls = controlSet(bench, places)
  const [numbers, showNumbers] = keyNumbers(bench)
  const [work, showWork] = workStatus(bench)
  const [tabs, showTabs] = tabStrip(bench)
  const [steps, showSteps] = player(bench)
  const [table, showTable] = tableBrowser(bench)
  const [downloads, showDownloads] = downloadMenu(bench)
  const charts = h(".charts", {}, model.get_child("charts"))
  const [caption, empty, prose, notes] = [h("p.caption"), h(".empty"), h(".prose"), h("ul.notes.card")]
  const [lesson, showLesson] = lessonPanel(bench)
  const [making, maker, offerStep, showDraft] = stepMaker(bench, state.served && !state.lesson)
  const [prompts, showPrompts] = promptList(bench)
  const [spoken, showSpoken, offerMarks] = spokenCharts(bench)
  const [onward, showOnward] = onwardMenu(bench, state.served)
  const [presenting, showPresenting] = presenter(bench, root, charts)
  const dock = h(".dock", {}, h(".row.resetting", {}, presets, reset), presetAbout, places.basic, h("details.more", {}, h("summary", {}, "More"), places.more), making)
  const side = h("aside.side.card", {"aria-label": "Controls"}, lesson, prompts, dock)
  fill(root, bench.explain.card, maker,
    h(".top", {}, h(".heading", {}, title, question), h(".row.wrap.actions", {}, draw, pin, copy, onward, downloads, presenting), intro),
    h(".columns", {}, side, h("section.results", {}, alerts, numbers, pinned,
      h(".card", {}, h(".strip", {}, tabs, work), h(".pane", {role: "tabpanel"}, steps, places.views, spoken, charts,
        h("details.styles", {}, h("summary", {}, "Search and restyle the tree"), places.styles), empty, caption, table, prose)),
      notes)))

  const SHOW = {
    page(page) {
      root.classList.add(page.theme)
      title.textContent = page.title
      question.textContent = page.question
      if (presets.length != page.presets.length + 1) fill(presets, h("option", {value: "", hidden: true}, "Presets"), options(page.presets.map((name) => [name, name])))
      if (intro.textContent != page.intro) fill(intro, bench.explain.linked(page.intro))
      fill(presetAbout, bench.explain.linked(page.presetAbout))
      showPrompts(page)
      presets.value = page.preset
      presets.hidden = !page.presets.length
      draw.hidden = !page.random
      // A step's few controls stand over its charts, where its text cannot push them out of sight.
      if (page.focused == side.contains(dock)) page.focused ? numbers.after(dock) : side.append(dock)
      reset.hidden = !page.adjustable
      pin.hidden = !page.adjustable && !page.pinned
      pin.textContent = page.pinned ? "Unpin" : "Pin"
      pin.setAttribute("aria-pressed", !!page.pinned)
      pinned.hidden = !page.pinned
      pinned.textContent = page.pinned?.length ? `Where the pinned run differs — ${page.pinned.join(" · ")}` : "This run is pinned. Change a setting to compare."
    },
    lesson: showLesson,
    author: offerStep,
    draft: showDraft,
    controls(specs) {
      controls.describe(specs)
      dock.hidden = !!state.lesson && !state.page.adjustable && specs.every(({name}) => name.startsWith("view."))
      dock.classList.toggle("bare", specs.every(({name}) => name.startsWith("view.")))
    },
    status(status) {
      showNumbers(status)
      showWork(status)
      showAlerts(status.alerts, status.leads)
      if (!status.waiting.length || !notes.children.length) fill(notes, status.notes.map((note) => h("li", {}, note)))
      notes.hidden = !notes.children.length
      notes.classList.toggle("stale", status.waiting.length > 0)
    },
    tabs: showTabs,
    player: showSteps,
    downloads: showDownloads,
    onward: showOnward,
    marks: offerMarks,
    charts(now) {
      showSpoken(now.spoken)
      showPresenting(now)
    },
    content(content) {
      prose.innerHTML = content.html ?? "" // our own Markdown, rendered with HTML switched off
      bench.explain.linkWithin(prose)
      caption.textContent = content.caption ?? ""
      caption.hidden = !content.caption || Boolean(content.empty && content.absent)
      empty.hidden = !content.empty
      showTable(content.table)
    },
    link: saveAddressSoon,
    memory: saveAddressSoon,
    download({name, text, base64, more}) {
      pieces.push(text ?? Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)))
      if (name) save(name, new Blob(pieces.splice(0), {type: base64 ? "" : "text/plain"}))
      if (more) talk.send({do: "more"})
    },
    go(link) {
      saveAddress()
      location.href = link
    },
  }

  function update(changes) {
    Object.assign(state, changes)
    talk.heard(changes)
    keepingFocus(root, () => {
      for (const [part, show] of Object.entries(SHOW)) if (part in changes) show(changes[part])
    })
    const {waiting, held} = state.status
    empty.textContent = waiting.length ? "Working…" : state.content.absent || (held.length ? "Press Run to fill this tab." : "Nothing to show.")
    // While actions are under way, the server's values are older than the controls' own.
    state.unshown ||= "values" in changes || "controls" in changes
    if (state.unshown && (talk.idle || "controls" in changes)) {
      controls.show(state.values)
      state.unshown = !talk.idle
    }
    markBusy()
  }

  el.append(root)
  update({...state})
  model.on("msg:custom", ([text, numbers = new ArrayBuffer()]) => {
    const [changes, edits] = JSON.parse(text)
    editCharts(edits, numbers)
    update(changes)
  })
  new ResizeObserver(() => {
    const now = charts.clientWidth
    if (!now || Math.abs(now - width) < 8) return
    const first = !width
    width = now
    first ? talk.send({do: "hello", width, memory: kept}) : talk.send({do: "resize", width}, "resize")
  }).observe(charts)
  if (state.served) addEventListener("pagehide", () => model.send_msg({do: "leave"}))
  root.addEventListener("change", (event) => restTimer && event.target.type == "range" && restAfter(state.pause.released))
  root.addEventListener("click", (event) => [downloads, onward].forEach((menu) => menu.contains(event.target) || (menu.open = false)))
  for (const kind of ["click", "change", "submit"]) root.addEventListener(kind, ({target}) => (cause = target.closest(".control, .lesson")), true)
  // Where the controls lie over the page, the chart comes into view as a slider starts to move.
  dock.addEventListener("input", ({target}) => {
    if (target.type != "range" || getComputedStyle(dock).position != "sticky") return
    const {top} = charts.getBoundingClientRect(), room = dock.getBoundingClientRect().top
    if (top < -4 || top + Math.min(charts.offsetHeight, 400) > room) charts.scrollIntoView()
  })
}
