# The HTML report's markup, with its style and scripts inside, for output/html.c to include.

VIEWER_STYLES = $(addprefix reader/viewer/,theme.css page.css rows.css)
VIEWER_PARTS = $(addprefix reader/viewer/,text.js data.js costs.js branch.js grid.js flame.js \
	timeline.js tables.js highlight.js assembly.js source.js main.js)

$(BUILD)/generated/page.html: reader/viewer/page.html $(VIEWER_STYLES) $(VIEWER_PARTS)
	@mkdir -p $(@D)
	sed $(VIEWER_STYLES:%=-e '/^<style>/r %') $(VIEWER_PARTS:%=-e '/^<script>/r %') $< > $@

$(BUILD)/reader/reader/output/html.o: $(BUILD)/generated/page.html
READER_FLAGS += -DVIEWER_PAGE='"$(BUILD)/generated/page.html"'
