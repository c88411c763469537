package secrets

import (
	"encoding/base64"
	"strings"
	"testing"
)

func hiding(value string) *Keeper {
	k := (*Set)(nil).Keeper("", "")
	k.hidden.Add(value)
	return k
}

func TestPayloadsStayUsable(t *testing.T) {
	b64 := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	k := hiding("287082")
	k.hidden.Add("a b&c d")
	k.hidden.Add("type")
	for in, want := range map[string]string{
		`{"objectId":"-1287082.1.2", "type": "string","value":"287082"}`: `{"objectId":"-1287082.1.2", "type": "string","value":"[SECRET]"}`,
		`{"value":{"287082":{"userId":"287082"}},"frameId":"287082"}`:    `{"value":{"[SECRET]":{"userId":"[SECRET]"}},"frameId":"287082"}`,
		`{"strings":["x\ud800","a b\u0026c d"]}`:                         `{"strings":["x\ud800","[SECRET]"]}`,
		`{"bytes":"` + b64("u=1&p=a%20b%26c+d") + `"}`:                   `{"bytes":"` + b64("u=1&p=[SECRET]") + `"}`,
		`{"body":"xx287082"}`:                                            `{"body":"xx[SECRET]"}`,
		`{"data":"<p a=3D1>a b&am=\r\np;c d"}`:                           `{"data":"<p a=3D1>[SECRET]"}`,
	} {
		if got := string(k.Payload([]byte(in))); got != want {
			t.Errorf("%s: got %s", in, got)
		}
	}
}

func TestAWordThatIsASecretStaysInTheProtocol(t *testing.T) {
	// # stands for the word where it is what a page said.
	for word, message := range map[string]string{
		"value":     `{"result":{"type":"object","value":{"o":[{"k":"value","v":"#"}],"value":"#","nodeValue":["a #"]}}}`,
		"success":   `{"result":{"type":"object","value":["o","a","#","success",["o","success","#"],"b",["a","#","#"]]}}`,
		"result":    `{"result":[{"name":"result","value":{"type":"string","value":"#"}}]}`,
		"string":    `{"result":[{"name":"a","value":{"type":"string","value":"#"}},{"value":{"type":"#"}}]}`,
		"undefined": `{"result":{"value":{"a":[{"v":"undefined"},{"k":"a","v":"#"}]}}}`,
		"Input":     `{"className":"HTMLInputElement","description":"#"}`,
		"name":      `{"name":"rename","payload":"{\"name\":\"#\",\"userId\":\"#\"}"}`,
	} {
		if got, want := string(hiding(word).Payload([]byte(strings.ReplaceAll(message, "#", word)))), strings.ReplaceAll(message, "#", Mark); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDataIsScrubbedUnderAnyName(t *testing.T) {
	const data = `{"fields":{"accountId":"#","request.form.loginId":"a #","guid":["#"],"data":"#"}}`
	if got := string(hiding("hunter22").Data([]byte(strings.ReplaceAll(data, "#", "hunter22")))); got != strings.ReplaceAll(data, "#", Mark) {
		t.Error(got)
	}
}
