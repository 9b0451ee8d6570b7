package marks

import "testing"

func TestReadWakeReplicas(t *testing.T) {
	for name, tc := range map[string]struct {
		annotations map[string]string
		want        int32
		problem     string
	}{
		"absent":                {map[string]string{Replicas: "4", "team": "shop"}, 0, ""},
		"with spaces":           {map[string]string{WakeReplicas: " 3\n"}, 3, ""},
		"zero":                  {map[string]string{WakeReplicas: "0"}, 0, `servicepods.io/wake-replicas: "0" is not a whole number from 1 up, and has no effect`},
		"a word":                {map[string]string{WakeReplicas: "two"}, 0, `servicepods.io/wake-replicas: "two" is not a whole number from 1 up, and has no effect`},
		"misspelt":              {map[string]string{"servicepods.io/wakeReplicas": "3"}, 0, "annotation servicepods.io/wakeReplicas has no effect: write servicepods.io/wake-replicas"},
		"misspelt, and correct": {map[string]string{"servicepods.io/wake-replica": "3", WakeReplicas: "2"}, 2, ""},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := ReadWakeReplicas(tc.annotations)
			problem := ""
			if err != nil {
				problem = err.Error()
			}
			if got != tc.want || problem != tc.problem {
				t.Errorf("got %d and %q, want %d and %q", got, problem, tc.want, tc.problem)
			}
		})
	}
}
