package scrub

import (
	"context"
	"log/slog"
)

// Logger returns a logger whose lines have been through clean. An error may quote a URL, or a page's console.
func Logger(logger *slog.Logger, clean func(string) string) *slog.Logger {
	return slog.New(logHandler{logger.Handler(), clean})
}

type logHandler struct {
	slog.Handler
	text func(string) string
}

func (h logHandler) Handle(ctx context.Context, r slog.Record) error {
	clean := slog.NewRecord(r.Time, r.Level, h.text(r.Message), r.PC)
	r.Attrs(func(a slog.Attr) bool {
		clean.AddAttrs(h.scrub(a))
		return true
	})
	return h.Handler.Handle(ctx, clean)
}

func (h logHandler) scrub(a slog.Attr) slog.Attr {
	text := a.Value.Resolve().String()
	if clean := h.text(text); clean != text {
		return slog.String(a.Key, clean)
	}
	return a
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	clean := make([]slog.Attr, len(attrs))
	for i, a := range attrs {
		clean[i] = h.scrub(a)
	}
	return logHandler{h.Handler.WithAttrs(clean), h.text}
}

func (h logHandler) WithGroup(name string) slog.Handler {
	return logHandler{h.Handler.WithGroup(name), h.text}
}
