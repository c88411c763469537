package page

import "context"

// JudgedField decodes into field a description of the element that the frame's last locked observation aimed at.
func (f *Frame) JudgedField(ctx context.Context, field any) error {
	return f.call(ctx, field, "judgedField")
}

// TypeSecret types into that element and no other. It reports false if the element has changed or lost the focus.
func (f *Frame) TypeSecret(ctx context.Context, text string, composing bool) (typed bool, err error) {
	err = f.call(ctx, &typed, "typeSecret", text, composing)
	return typed, err
}
