package state

// voucherPrefix begins the key of each Voucher.
const voucherPrefix = "voucher/"

// Voucher is a controller's signed word for a config or a strategy. Package trust gives it its meaning.
type Voucher struct {
	// Statement is the JSON that was signed, byte for byte.
	Statement string
	Signature []byte
	// Chain is the signer's certificate and any intermediate CAs, in DER.
	Chain [][]byte
}
