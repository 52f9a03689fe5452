/**
 * Makes a parser of server-sent events. It takes the text in pieces of any size, and gives the data of each event that
 * a piece completes. Comments, such as heartbeats, give nothing.
 */
export function createEventParser(): (piece: string) => string[] {
  let unfinished = "";
  let data: string[] = [];
  return (piece) => {
    const lines = piece.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    const events: string[] = [];
    for (const ended of lines) {
      const line = ended.endsWith("\r") ? ended.slice(0, -1) : ended;
      if (line.startsWith("data:")) data.push(line.slice(line.startsWith("data: ") ? 6 : 5));
      else if (line === "" && data.length > 0) {
        events.push(data.join("\n"));
        data = [];
      }
    }
    return events;
  };
}
