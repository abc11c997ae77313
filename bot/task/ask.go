package task

import (
	"context"

	"everyline/agents"
	"everyline/agents/ask"
	"everyline/agents/report"
	"everyline/digest"
)

// ask answers a question about the pull request, where it was asked.
func (w *postingWorld) ask(ctx context.Context) error {
	if w.request.Text == "" {
		return usage("there is no question", "Write `agent:ask` and the question.")
	}
	var target Target
	var answer report.Answer
	err := w.stoppable(ctx, func(ctx context.Context) (err error) {
		target, answer, err = w.answer(ctx)
		return err
	})
	if refusal, _ := agents.Explain(err); refusal != nil {
		return refusal
	}
	switch {
	case err != nil:
		return err
	case answer.Text == "" && w.request.Origin.Implicit:
		return nil
	case answer.Text == "":
		return &digest.Refusal{Cause: digest.CauseModel, Message: "the model gave no answer", Remedy: "Ask in other words."}
	}
	return w.reply(ctx, "answer", w.page(target.Range).Answer(answer))
}

func (w *postingWorld) answer(ctx context.Context) (t Target, answer report.Answer, err error) {
	// The reading world pins without starting a check.
	if t, err = w.target(ctx, w.pullWorld); err != nil {
		return t, answer, err
	}
	source, err := w.job.open(ctx, w.pullWorld, t)
	if err != nil {
		return t, answer, err
	}
	question, err := w.question(ctx)
	if err != nil {
		return t, answer, err
	}
	runner, _, err := w.runner(ctx, w.scope(), source.Policy.Settings.Review)
	if err == nil {
		answer, err = ask.Run(ctx, runner, source, question)
	}
	return t, answer, err
}

func (w *postingWorld) question(ctx context.Context) (ask.Question, error) {
	pull, err := w.current(ctx)
	if err != nil {
		return ask.Question{}, err
	}
	self, err := w.github.Self(ctx)
	if err != nil {
		return ask.Question{}, err
	}
	question := ask.Question{Title: pull.Title + "\n\n" + pull.Body}
	comments, _, err := w.thread(ctx)
	for i, comment := range comments {
		if i == 0 {
			question.Path, question.Line = comment.Path, comment.Line
		}
		if comment.ID != w.request.Origin.Comment {
			question.Comments = append(question.Comments, ask.Comment{Ours: comment.Author.Equal(self), Text: comment.Body})
		}
	}
	question.Comments = append(question.Comments, ask.Comment{Text: w.request.Text})
	return question, err
}
