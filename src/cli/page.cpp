// A report as one page that needs no other file, no network and no script.
#include <algorithm>

#include "cli/report.h"
#include "graph/error.h"

namespace ingot::cli {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: #3b78c4; --line: #8884 }
body { font: 14px system-ui, sans-serif; margin: 2em auto; padding: 0 1em; max-width: 90em }
h1 { font-size: 1.4em; overflow-wrap: anywhere } h2 { font-size: 1.1em; margin-top: 2em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { box-sizing: border-box; height: 24px; padding: 0 .6em; text-align: left; white-space: nowrap }
.flow td { max-width: 36em; overflow: hidden; text-overflow: ellipsis }
.flow { display: flex; align-items: flex-start; overflow-x: auto } .flow svg { flex: none }
.flow tr { box-shadow: 0 1px var(--line) } .number { text-align: right }
.map { width: 100%; height: 18em; outline: 1px solid var(--line) }
rect { fill: var(--ink); opacity: .6; stroke: Canvas; vector-effect: non-scaling-stroke } rect:hover { opacity: 1 }
path { fill: none; stroke: var(--ink) } circle { fill: var(--ink) }
</style>
)";
constexpr int kRowHeight = 24;  // As in the style above.
constexpr int kGraphWidth = 80;

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const bool special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    result += special ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return result;
}

std::string summary_table(const NetworkReport& report) {
  std::string html = "<table>";
  for (const Row& row : summary_of(report).rows) {
    html += fmt::format("<tr><th>{}<td>{}\n", escaped(row[0]), escaped(row[1]));
  }
  return html + "</table>\n";
}

// Beside each row of the table its step; an arc from the step that writes a buffer to the last one that reads it.
std::string flow_graph(const Description& network) {
  const auto middle_of = [](int64_t step) { return (step + 1) * kRowHeight + kRowHeight / 2; };
  constexpr int kColumn = kGraphWidth - 6;
  std::string svg =
      fmt::format(R"(<svg width="{}" height="{}">)", kGraphWidth, (network.steps.size() + 1) * kRowHeight);
  for (const ProgramBuffer& buffer : network.buffers) {
    const int64_t reach = std::clamp<int64_t>((int64_t{buffer.last_step} - buffer.first_step - 1) * 14, 0, kColumn);
    svg += fmt::format(R"(<path d="M{0} {2} C{1} {2} {1} {3} {0} {3}"/>)", kColumn, kColumn - reach,
                       middle_of(buffer.first_step), middle_of(buffer.last_step));
  }
  for (int64_t step = 0; step < std::ssize(network.steps); ++step) {
    svg += fmt::format(R"(<circle cx="{}" cy="{}" r="4"/>)", kColumn, middle_of(step));
  }
  return svg + "</svg>\n";
}

std::string steps_table(const NetworkReport& report) {
  const Table table = steps_of(report);
  std::string html = "<table>";
  for (size_t row = 0; row < table.rows.size(); ++row) {
    // A timed step's row is shaded by its share of the run.
    const double share = row > 0 && !report.timings.empty() ? report.share_of(row - 1) : 0;
    html += fmt::format(R"html(<tr style="background: rgb(210 105 30 / {:.2f})">)html", std::min(share * 3, 0.6));
    for (size_t column = 0; column < table.rows[row].size(); ++column) {
      html += fmt::format(R"(<{0} class="{1}" title="{2}">{2})", row == 0 ? "th" : "td",
                          table.alignment[column] == '>' ? "number" : "", escaped(table.rows[row][column]));
    }
    html += '\n';
  }
  return html + "</table>\n";
}

std::string memory_map(const Description& network) {
  // Browsers draw with floats of limited range, so offsets become thousandths of the arena.
  const double scale = 1000.0 / static_cast<double>(std::max<int64_t>(network.memory.activations, 1));
  std::string svg = fmt::format(R"(<svg class="map" viewBox="0 0 {} 1000" preserveAspectRatio="none">)",
                                std::max<size_t>(network.steps.size(), 1));
  for (const ProgramBuffer& buffer : network.buffers) {
    svg += fmt::format(
        R"(<rect x="{0}" width="{1}" y="{2:.2f}" height="{3:.2f}"><title>{4} bytes at {5}, steps {0} to {6}</title></rect>)",
        buffer.first_step, int64_t{buffer.last_step} - buffer.first_step + 1,
        static_cast<double>(buffer.offset) * scale, static_cast<double>(buffer.bytes) * scale, buffer.bytes,
        buffer.offset, buffer.last_step);
  }
  return svg + "</svg>\n";
}

}  // namespace

std::string network_page(const NetworkReport& report) {
  const Description& network = report.description;
  return fmt::format(R"({0}<title>{1}</title><h1>{1}</h1>
{2}<h2>Memory over time</h2><p>Steps run from left to right; the arena's {3} bytes lie from top to bottom.</p>
{4}<h2>Fused graph</h2><p>An arc leads from the step that first writes a buffer to the last one that reads it.
A type with * is a float detour between quantised steps.</p>
<div class="flow">{5}{6}</div></html>
)",
                     kHead, escaped(report.name), summary_table(report), network.memory.activations,
                     memory_map(network), flow_graph(network), steps_table(report));
}

}  // namespace ingot::cli
