package files

import "testing"

func TestFilesInABodyAreFoundOrTheBodyIsRefused(t *testing.T) {
	const start, end = "--b\r\nContent-Disposition: form-data; name=f", "\r\n\r\n%PDF-1.4\r\n--b--\r\n"
	for body, want := range map[string]int{
		start + end:                        0,
		start + `; filename="a.pdf"` + end: 1,
		start + `; filename="a.exe"; filename*=UTF-8''a.pdf` + end:            -1,
		start + `; filename="a.pdf"; filename="a.exe"` + end:                  -1,
		start + "; filename=a.pdf\r\nContent-Transfer-Encoding: base64" + end: -1,
		start + "; filename='a.exe'.pdf" + end:                                -1,
		start + end + start + "; filename=a.exe" + end:                        -1,
		start + "; filename=a.pdf\r\n\r\ncut short":                           -1,
	} {
		found, err := InBody("Multipart/Form-Data; boundary=b", []byte(body))
		if (err != nil) != (want < 0) || len(found) != max(want, 0) || want == 1 && found[0].ContentType != "application/pdf" {
			t.Errorf("%q: got %v, %v", body, found, err)
		}
	}
}
