package etcdstore

import (
	"context"
	"strconv"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

func TestARenewalDoesNotLogInAgain(t *testing.T) {
	intercept, logins := keepToken(), 0
	etcd := func(_ context.Context, _ string, _, reply any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
		logins++
		reply.(*etcdserverpb.AuthenticateResponse).Token = strconv.Itoa(logins)
		return nil
	}
	renewal, got := context.WithValue(t.Context(), sameToken{}, true), ""
	for _, ctx := range []context.Context{renewal, renewal, t.Context(), renewal} {
		var reply etcdserverpb.AuthenticateResponse
		if err := intercept(ctx, "", nil, &reply, nil, etcd); err != nil {
			t.Fatal(err)
		}
		got += reply.Token
	}
	if got != "1122" {
		t.Errorf("the tokens are %s", got)
	}
}
