// Writes what `charts/edits.py` gathered into the figures.

const ARRAYS = {d: Float64Array, I: Uint32Array}

function editCharts(edits, numbers) {
  const unpack = (column) => Array.isArray(column) ? column.map(unpack)
    : typeof column == "string" ? column : new ARRAYS[column.dtype](numbers, column.start, column.size)
  for (const [id, properties] of Object.entries(edits)) {
    for (const model of Bokeh.documents.flatMap((page) => page.get_model_by_id(id) ?? [])) {
      const columns = Object.entries(properties.data ?? {}).map(([name, column]) => [name, unpack(column)])
      const data = properties.data && {data: {...model.data, ...Object.fromEntries(columns)}}
      model.setv({...properties, ...data}, {sync: false, check_eq: false})
      // A changed entry clears its legend's swatches until the next paint.
      if (model.type == "LegendItem") for (const view of Bokeh.index.query((one) => one.model.type == "Plot")) view.request_repaint()
    }
  }
}
