package labelset

import "testing"

func TestIsSlipFor(t *testing.T) {
	for _, tc := range []struct {
		a, b Set
		want bool
	}{
		{"app=notebook", "app=notebok", true},
		{"app=notebook", "app=notbook", true},
		{"app=notebook", "app=notrbook", true},
		{"app=notebook", "app=ntoebook", true},
		{"app=notebook", "app=otebook", true},
		{"app=notebook", "app=NoteBook", true},
		{"app=notebook", "app=Notebok", true},
		{"app=web", "app=webb", true},
		{"app=web", "app=wbe", true},
		{"app=web", "ap=web", true},
		{"app=web", "App=web", true},
		{"app=my-shop", "app=my_shop", true},
		{"app=my-shop", "app=myshop", true},
		{"app=shop-1", "app=shp-1", true},
		{"app.kubernetes.io/name=web", "app.kuberntes.io/name=web", true},
		{"app=shop,tier=front", "app=shop,tier=frnt", true},
		{"app=shop,tier=front", "app=shp,tier=frnt", true},

		{"app=web", "app=web", false},
		{"app=web", "", false},
		{"app=nginx", "app=nginx2", false},
		{"app=web-1", "app=web-2", false},
		{"app=web-12", "app=web-21", false},
		{"app=v1beta", "app=v2beta", false},
		{"app=web-a", "app=web-b", false},
		{"app=a-web", "app=b-web", false},
		{"app=weba-db", "app=webb-db", false},
		{"app=worker", "app=workers", false},
		{"app=notebook", "app=ntebok", false},
		{"zone=eu-west", "zone=eu-east", false},
		{"app=web", "run=web", false},
		{"app=shop", "app=shp,tier=front", false},
		{"app=shop,tier=front", "app=shp,tier=back", false},
		{"a=shop,b=shop,c=shop,d=shop,e=shop", "a=shp,b=shp,c=shp,d=shp,e=shp", false},
	} {
		if there, back := tc.b.IsSlipFor(tc.a), tc.a.IsSlipFor(tc.b); there != tc.want || back != tc.want {
			t.Errorf("%s to %s: got %t, and %t the other way; want %t", tc.a, tc.b, there, back, tc.want)
		}
	}
}
